#include "analysis/summary_figures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/stats.h"

/* Intervals leave out what lasts for a whole process, such as where its code and buffers lie. So they have to
 * be this far apart to make a winner, and further to accuse an ISA. */
static const double winning_margin = 1.02, losing_margin = 1.05;

int kb_builtin_rank(const kb_report *report, const kb_result *result) {
    if (result->library) {
        return -1;
    }
    /* In a report without "isa" and "library" keys, only a built-in variant is named after an ISA. */
    const char *name = result->isa ? result->isa : result->variant;
    const cJSON *isas = kb_json_get(report->machine, "isas"), *isa = NULL;
    int rank = 0;
    cJSON_ArrayForEach (isa, isas) {
        if (cJSON_IsString(isa) && strcmp(isa->valuestring, name) == 0) {
            return rank;
        }
        rank++;
    }
    return -1;
}

static bool counts(const kb_result *result) {
    return result->status == KB_STATUS_PASS && kb_time_of(result).middle > 0;
}

/* NAN, which is beyond no other bound, where there are too few samples for an interval. */
static double bound(const kb_result *result, double nanoseconds) {
    return result->time.sample_count >= KB_MIN_SAMPLES ? nanoseconds : NAN;
}

static const kb_result *find_variant(kb_summary_case one, const char *variant) {
    for (size_t i = 0; i < one.count; i++) {
        if (strcmp(one.results[i].variant, variant) == 0) {
            return &one.results[i];
        }
    }
    return NULL;
}

static void add_logarithms(kb_summary_cell *sums, const kb_result *result) {
    sums->cases++;
    sums->time_ns += log(kb_time_of(result).middle);
    sums->low_ns += log(bound(result, kb_time_of(result).low));
    sums->high_ns += log(bound(result, kb_time_of(result).high));
    sums->speedup += log(result->speedup);
    sums->of_limit += log(result->limit.share);
    sums->bound_by[result->limit.bound_by] |= !isnan(result->limit.share);
}

static kb_summary_cell cell_of(const kb_summary_row *row, const char *variant) {
    kb_summary_cell cell = {0};
    for (size_t i = 0; i < row->case_count; i++) {
        const kb_result *result = find_variant(row->cases[i], variant);
        if (result && kb_time_of(result).middle > 0) {
            add_logarithms(&cell, result);
        }
        if (result && result->status == KB_STATUS_FAIL) {
            cell.state = KB_CELL_FAILED;
        } else if (result && result->status == KB_STATUS_ERROR && cell.state != KB_CELL_FAILED) {
            cell.state = KB_CELL_ERROR;
        }
    }
    if (cell.state == KB_CELL_ABSENT && cell.cases) {
        cell.state = cell.cases == row->case_count ? KB_CELL_TIMED : KB_CELL_PARTIAL;
    } else {
        cell.cases = 0;
    }
    double *figures[] = {&cell.time_ns, &cell.low_ns, &cell.high_ns, &cell.speedup, &cell.of_limit};
    for (size_t i = 0; i < KB_COUNT(figures); i++) {
        *figures[i] = cell.cases ? exp(*figures[i] / (double)cell.cases) : NAN;
    }
    return cell;
}

/* By the figure that is shown, so that the mark never contradicts it. */
static bool leads(const kb_summary_cell *cell, const kb_summary_cell *other) {
    return isnan(cell->speedup) || isnan(other->speedup) ? cell->time_ns < other->time_ns
                                                         : cell->speedup > other->speedup;
}

/* Times decide a tie: a speed-up's interval is mostly the noise of a slow baseline's few samples. */
static void rank_cells(kb_summary_cell *cells, size_t count) {
    kb_summary_cell *leader = NULL;
    size_t entrants = 0;
    for (kb_summary_cell *cell = cells; cell < cells + count; cell++) {
        entrants += cell->state != KB_CELL_ABSENT;
        leader = cell->state == KB_CELL_TIMED && (!leader || leads(cell, leader)) ? cell : leader;
    }
    if (!leader || entrants < 2) {
        return;
    }
    leader->rank = KB_RANK_WINNER;
    for (kb_summary_cell *cell = cells; cell < cells + count; cell++) {
        const bool beaten = cell->low_ns > leader->high_ns * winning_margin;
        if (cell != leader && cell->state == KB_CELL_TIMED && !beaten) {
            cell->rank = leader->rank = KB_RANK_TIED;
        }
    }
}

void kb_summary_fill_cells(kb_summary *summary) {
    for (size_t r = 0; r < summary->row_count; r++) {
        kb_summary_row *row = &summary->rows[r];
        row->cells = kb_alloc(summary->column_count, sizeof *row->cells);
        for (size_t c = 0; c < summary->column_count; c++) {
            row->cells[c] = cell_of(row, summary->columns[c].variant);
        }
        rank_cells(row->cells, summary->column_count);
    }
}

/* The fastest of the narrower ISAs that clearly beat `wider`, or NULL. A library's variants are left out:
 * what one requires needn't be what it uses. */
static const kb_result *find_victor(const kb_summary *summary, kb_summary_case one, size_t wider_column,
                                    const kb_result *wider) {
    const kb_result *victor = NULL;
    for (size_t c = 0; c < wider_column; c++) {
        const kb_result *other = find_variant(one, summary->columns[c].variant);
        if (other && counts(other) &&
            bound(wider, kb_time_of(wider).low) > bound(other, kb_time_of(other).high) * losing_margin &&
            kb_builtin_rank(summary->report, other) < kb_builtin_rank(summary->report, wider) &&
            (!victor || kb_time_of(other).middle < kb_time_of(victor).middle)) {
            victor = other;
        }
    }
    return victor;
}

static void add_losses(kb_summary *summary, kb_summary_case one) {
    for (size_t c = 0; c < summary->column_count && summary->columns[c].kind == KB_COLUMN_ISA; c++) {
        const kb_result *wider = find_variant(one, summary->columns[c].variant);
        const kb_result *victor = wider && counts(wider) ? find_victor(summary, one, c, wider) : NULL;
        if (victor) {
            KB_APPEND(summary->losses, summary->loss_count,
                      (kb_loss){wider, victor, kb_time_of(wider).middle / kb_time_of(victor).middle});
        }
    }
}

static int compare_losses(const void *left, const void *right) {
    const kb_loss *a = left, *b = right;
    const int by_ratio = (a->ratio < b->ratio) - (a->ratio > b->ratio);
    return by_ratio ? by_ratio : (a->wider > b->wider) - (a->wider < b->wider);
}

void kb_summary_find_losses(kb_summary *summary) {
    for (size_t r = 0; r < summary->row_count; r++) {
        for (size_t i = 0; i < summary->rows[r].case_count; i++) {
            add_losses(summary, summary->rows[r].cases[i]);
        }
    }
    if (summary->losses) {
        qsort(summary->losses, summary->loss_count, sizeof *summary->losses, compare_losses);
    }
}
