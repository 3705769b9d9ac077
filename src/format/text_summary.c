/* A survey's summary: a grid that is fitted to the page, and the cases where a wider ISA loses. */
#include "format/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/summary.h"
#include "base/groups.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/units.h"
#include "format/page.h"

typedef struct grid {
    const kb_summary *summary;
    bool compact;      /* two digits, and no units */
    bool split_titles; /* over two lines */
    size_t *shown, shown_count;
    kb_strings legend, left_out;
} grid;

static char *figure_text(const grid *self, const kb_summary_cell *cell) {
    if (isnan(cell->speedup)) {
        return kb_copy(kb_show_time(cell->time_ns).text);
    }
    return self->compact && cell->speedup >= 0.1 && cell->speedup < 1000
               ? kb_format("%.*f", cell->speedup < 9.95, cell->speedup)
               : kb_copy(kb_show_number(cell->speedup, self->compact ? "" : "x").text);
}

/* A symbol and its entry in the legend. */
typedef struct symbol {
    const char *text, *meaning;
} symbol;

static symbol rank_symbol(const kb_summary_cell *cell) {
    static const symbol ranks[] = {[KB_RANK_NONE] = {"", NULL},
                                   [KB_RANK_TIED] = {"=", "= tied for fastest"},
                                   [KB_RANK_WINNER] = {"*", "* fastest"}};
    static const symbol states[KB_CELL_STATE_COUNT] = {[KB_CELL_ABSENT] = {"-", "- not run"},
                                                       [KB_CELL_PARTIAL] = {"~", "~ ran only some cases"},
                                                       [KB_CELL_ERROR] = {"error", NULL},
                                                       [KB_CELL_FAILED] = {"FAIL", NULL}};
    return cell->state == KB_CELL_TIMED ? ranks[cell->rank] : states[cell->state];
}

static symbol bound_symbol(const kb_summary_cell *cell) {
    static const symbol bounds[2][2] = {{{"", NULL}, {"m", "m memory-bound"}},
                                        {{"a", "a arithmetic-bound"}, {"b", "b some of both"}}};
    return isnan(cell->of_limit)
               ? bounds[0][0]
               : bounds[cell->bound_by[KB_RESOURCE_ARITHMETIC]][cell->bound_by[KB_RESOURCE_MEMORY]];
}

static char *cell_text(const grid *self, const kb_summary_row *row, size_t column) {
    const kb_summary_cell *cell = &row->cells[column];
    const char *mark = rank_symbol(cell).text;
    if (cell->cases == 0) {
        return kb_copy(mark);
    }
    const bool unity = self->compact && cell->speedup == 1;
    char *figure = unity ? kb_copy("1") : figure_text(self, cell);
    char *text = !bound_symbol(cell).meaning
                     ? kb_format("%s%s", mark, figure)
                     : kb_format(self->compact ? "%s%s %2.0f%s" : "%s%s %3.0f%% %s", mark, figure,
                                 100 * cell->of_limit, bound_symbol(cell).text);
    free(figure);
    return text;
}

static kb_tone cell_tone(const kb_page *page, const kb_summary_cell *cell) {
    static const kb_tone tones[KB_CELL_STATE_COUNT] = {
        [KB_CELL_ABSENT] = KB_TONE_FAINT, [KB_CELL_ERROR] = KB_TONE_BAD, [KB_CELL_FAILED] = KB_TONE_BAD};
    return cell->rank == KB_RANK_NONE ? tones[cell->state] : page->markdown ? KB_TONE_STRONG : KB_TONE_GOOD;
}

static char *row_title(const kb_summary_row *row) {
    return kb_format("%s%s%s", row->family ? row->family : "", row->type ? " " : "",
                     row->type ? row->type : "");
}

/* Where a title's second line starts; at its end if it has none. */
static const char *title_tail(const grid *self, const char *title) {
    const char *joint = self->split_titles && *title ? strchr(title + 1, '_') : NULL;
    return joint ? joint : title + strlen(title);
}

static size_t wider(size_t width, char *text) {
    const size_t own = (size_t)kb_text_width(text);
    free(text);
    return own > width ? own : width;
}

static bool fits(const grid *self, const kb_page *page) {
    const kb_summary *summary = self->summary;
    size_t total = 0;
    for (size_t r = 0; r < summary->row_count; r++) {
        total = wider(total, row_title(&summary->rows[r]));
    }
    for (size_t i = 0; i < self->shown_count; i++) {
        const char *title = summary->columns[self->shown[i]].variant, *tail = title_tail(self, title);
        size_t width = wider((size_t)(tail - title), kb_copy(tail));
        for (size_t r = 0; r < summary->row_count; r++) {
            width = wider(width, cell_text(self, &summary->rows[r], self->shown[i]));
        }
        total += 2 + width;
    }
    return self->shown_count < KB_MAX_COLUMNS && (page->markdown || 2 + total <= (size_t)kb_page_width(page));
}

static bool is_fastest_isa(const kb_summary *summary, const kb_summary_cell *cells, size_t column) {
    for (size_t c = 0; c < summary->column_count && summary->columns[c].kind == KB_COLUMN_ISA; c++) {
        if (cells[c].state == KB_CELL_TIMED && cells[c].time_ns < cells[column].time_ns) {
            return false;
        }
    }
    return cells[column].state == KB_CELL_TIMED;
}

/* How much a column has to say: being the fastest ISA of one row outweighs running them all. Only an ISA
 * above the lowest may give way, and not if it wins or fails somewhere. */
static double worth(const kb_summary *summary, size_t column) {
    double sum = column == 0 || summary->columns[column].kind != KB_COLUMN_ISA ? INFINITY : 0;
    for (size_t r = 0; r < summary->row_count; r++) {
        const kb_summary_cell *cells = summary->rows[r].cells;
        if (cells[column].rank == KB_RANK_WINNER || cells[column].state > KB_CELL_TIMED) {
            return INFINITY;
        }
        sum +=
            (cells[column].cases > 0) + is_fastest_isa(summary, cells, column) * (double)summary->row_count;
    }
    return sum;
}

/* The place of the shown column of least worth; of the last one, if none may give way. */
static size_t least_worth(const grid *self, double *least) {
    size_t found = self->shown_count - 1;
    *least = INFINITY;
    for (size_t place = 0; place < self->shown_count; place++) {
        const double own = worth(self->summary, self->shown[place]);
        found = own < *least ? place : found;
        *least = fmin(*least, own);
    }
    return found;
}

static void leave_out(grid *self, size_t place) {
    kb_strings_add(&self->left_out, self->summary->columns[self->shown[place]].variant);
    self->shown_count--;
    memmove(self->shown + place, self->shown + place + 1, (self->shown_count - place) * sizeof *self->shown);
}

static void fit(grid *self, const kb_page *page) {
    self->shown = kb_alloc(self->summary->column_count, sizeof *self->shown);
    for (; self->shown_count < self->summary->column_count; self->shown_count++) {
        self->shown[self->shown_count] = self->shown_count;
    }
    self->compact = !page->markdown && !fits(self, page);
    self->split_titles = !page->markdown && !fits(self, page);
    while (!fits(self, page)) {
        double least = 0;
        const size_t place = least_worth(self, &least);
        if (isinf(least) && self->shown_count < KB_MAX_COLUMNS) {
            break;
        }
        leave_out(self, place);
    }
}

static void add_row(grid *self, const kb_page *page, kb_table *table, const kb_summary_row *row) {
    kb_row *line = kb_table_add_row(table);
    if (row == self->summary->rows || strcmp(row->section, row[-1].section) != 0) {
        line->group = kb_copy(row->section);
    }
    char *title = row_title(row);
    kb_row_set(line, 0, KB_TONE_PLAIN, title);
    free(title);
    for (size_t i = 0; i < self->shown_count; i++) {
        const kb_summary_cell *cell = &row->cells[self->shown[i]];
        char *text = cell_text(self, row, self->shown[i]);
        kb_row_set(line, i + 1, cell_tone(page, cell), text);
        free(text);
        const char *meanings[] = {rank_symbol(cell).meaning, bound_symbol(cell).meaning};
        for (size_t m = 0; m < KB_COUNT(meanings); m++) {
            if (meanings[m]) {
                kb_strings_add_once(&self->legend, meanings[m]);
            }
        }
    }
}

static void write_table(grid *self, kb_page *page) {
    kb_column columns[KB_MAX_COLUMNS] = {{"", false}};
    kb_table table = {.columns = columns, .column_count = self->shown_count + 1, .group_title = ""};
    kb_strings heads = {0};
    for (size_t i = 0; i < self->shown_count; i++) {
        const char *title = self->summary->columns[self->shown[i]].variant, *tail = title_tail(self, title);
        KB_APPEND(heads.items, heads.count, kb_format("%.*s", (int)(tail - title), title));
        columns[i + 1] = (kb_column){heads.items[i], true};
        if (*tail) {
            kb_row_set(table.row_count ? table.rows : kb_table_add_row(&table), i + 1, KB_TONE_FAINT, tail);
        }
    }
    for (size_t r = 0; r < self->summary->row_count; r++) {
        add_row(self, page, &table, &self->summary->rows[r]);
    }
    kb_table_finish(&table, page);
    kb_strings_free(&heads);
}

static int compare_texts(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void write_legend(grid *self, kb_page *page) {
    if (self->legend.count) {
        qsort(self->legend.items, self->legend.count, sizeof(char *), compare_texts);
        char *text = kb_strings_join(&self->legend, "; ");
        kb_page_line(page, KB_TONE_FAINT, "%s", text);
        free(text);
    }
    if (self->left_out.count) {
        char *names = kb_strings_join(&self->left_out, ", ");
        kb_page_line(page, KB_TONE_FAINT, "No room for %s; the full results have them.", names);
        free(names);
    }
}

static void write_grid(kb_page *page, const kb_summary *summary) {
    grid self = {.summary = summary};
    fit(&self, page);
    write_table(&self, page);
    write_legend(&self, page);
    kb_strings_free(&self.legend);
    kb_strings_free(&self.left_out);
    free(self.shown);
}

enum {
    LOSSES_ON_A_SCREEN = 6,
    LOSSES_IN_A_DOCUMENT = 100,
};

static void write_heading(kb_page *page, const kb_summary *summary) {
    bool speedups = false, times = false, limits = false;
    for (size_t r = 0; r < summary->row_count; r++) {
        for (size_t c = 0; c < summary->column_count; c++) {
            const kb_summary_cell *cell = &summary->rows[r].cells[c];
            speedups |= !isnan(cell->speedup);
            times |= cell->cases && isnan(cell->speedup);
            limits |= !isnan(cell->of_limit);
        }
    }
    const kb_report *report = summary->report;
    const char *baseline = kb_json_get(report->options, "baselines")
                               ? "each family's baseline"
                               : kb_json_string(report->options, "baseline", "the baseline");
    kb_page_heading(page, "%s: %s%s%s%s%s", kb_json_string(report->machine, "cpu", "Summary"),
                    speedups ? "speed-up over " : "", speedups ? baseline : "",
                    speedups && times ? " or " : "", times || !speedups ? "mean time" : "",
                    limits ? ", and % of the limit" : "");
}

static void write_devices(kb_page *page, const kb_summary *summary) {
    for (size_t c = 0; c < summary->column_count; c++) {
        if (summary->columns[c].device) {
            kb_page_line(page, KB_TONE_FAINT, "%s runs on %s.", summary->columns[c].variant,
                         summary->columns[c].device);
        }
    }
}

/* The worst loss of each pair of ISAs comes first, so that one pair can't crowd out the others. */
static void write_worst_losses(kb_page *page, const kb_summary *summary, size_t most) {
    kb_groups pairs = {0};
    for (const kb_loss *loss = summary->losses; loss < summary->losses + summary->loss_count; loss++) {
        kb_groups_add(&pairs, KB_KEY(loss->wider->variant, loss->narrower->variant), loss);
    }
    for (size_t depth = 0, written = 0; written < most; depth++) {
        for (size_t i = 0; i < pairs.count && written < most; i++) {
            if (depth < pairs.items[i]->count) {
                const kb_loss *loss = pairs.items[i]->members[depth];
                kb_page_item(page, KB_TONE_PLAIN, "%s takes %s as long as %s: %s", loss->wider->variant,
                             kb_show_number(loss->ratio, "x").text, loss->narrower->variant,
                             loss->wider->case_id);
                written++;
            }
        }
    }
    kb_groups_free(&pairs);
}

static void write_losses(kb_page *page, const kb_summary *summary) {
    const size_t most = page->markdown ? LOSSES_IN_A_DOCUMENT : LOSSES_ON_A_SCREEN;
    if (summary->loss_count > most) {
        kb_page_heading(page, "Where a wider ISA loses: %zu of %zu%s", most, summary->loss_count,
                        page->markdown ? "" : " (--format md lists more)");
        write_worst_losses(page, summary, most);
    } else if (summary->loss_count) {
        kb_page_heading(page, "Where a wider ISA loses");
        write_worst_losses(page, summary, summary->loss_count);
    }
}

void kb_page_summary(kb_page *page, const kb_report *report) {
    kb_summary summary = kb_report_is_survey(report) ? kb_summarise(report) : (kb_summary){0};
    if (summary.row_count) {
        write_heading(page, &summary);
        write_grid(page, &summary);
        write_devices(page, &summary);
        char *unused = kb_unused_isas_sentence(report);
        if (unused) {
            kb_page_line(page, KB_TONE_PLAIN, "%s", unused);
        }
        free(unused);
        write_losses(page, &summary);
    }
    kb_summary_free(&summary);
}
