#include "analysis/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/summary_figures.h"
#include "analysis/tally.h"
#include "base/groups.h"
#include "base/json.h"
#include "base/memory.h"

/* More would summarise nothing, and there is a cell for each column of each row. */
enum {
    MOST_COLUMNS = 64
};

static kb_summary_column column_of(const kb_report *report, const kb_result *result) {
    const bool built_in = kb_builtin_rank(report, result) >= 0;
    return (kb_summary_column){result->variant, result->device,
                               result->device ? KB_COLUMN_DEVICE
                               : built_in     ? KB_COLUMN_ISA
                                              : KB_COLUMN_LIBRARY};
}

/* The result that says the most about a variant: a skipped one may not name its device. */
static const kb_result *spokesman(const kb_group *results) {
    for (size_t i = 0; i < results->count; i++) {
        if (((const kb_result *)results->members[i])->device) {
            return results->members[i];
        }
    }
    return results->members[0];
}

static void find_columns(kb_summary *summary) {
    const kb_report *report = summary->report;
    kb_groups variants = {0};
    for (size_t i = 0; i < report->result_count; i++) {
        kb_groups_add(&variants, KB_KEY(report->results[i].variant), &report->results[i]);
    }
    double places[MOST_COLUMNS];
    for (size_t i = 0; i < variants.count && variants.count <= MOST_COLUMNS; i++) {
        const kb_result *result = spokesman(variants.items[i]);
        const kb_summary_column column = column_of(report, result);
        const double place =
            column.kind == KB_COLUMN_ISA ? kb_builtin_rank(report, result) : 1e9 * column.kind;
        KB_APPEND(summary->columns, summary->column_count, column);
        size_t at = i;
        for (; at > 0 && places[at - 1] > place; at--) {
            places[at] = places[at - 1];
            summary->columns[at] = summary->columns[at - 1];
        }
        places[at] = place;
        summary->columns[at] = column;
    }
    kb_groups_free(&variants);
}

/* A report without measured limits is judged by the size of the last cache. */
static bool comes_from_memory(const kb_report *report, kb_summary_case one) {
    if (strcmp(kb_json_string(one.results->params, "cache", ""), "cold") == 0) {
        return true;
    }
    double bytes = 0;
    for (const kb_result *result = one.results; result < one.results + one.count; result++) {
        if (result->limit.level && !result->device) {
            return strcmp(result->limit.level, "memory") == 0;
        }
        bytes = fmax(bytes, result->gbps * kb_time_of(result).middle);
    }
    const double cache =
        fmax(kb_json_number(report->machine, "l2_bytes", 0), kb_json_number(report->machine, "l3_bytes", 0));
    return cache > 0 && bytes > cache;
}

static char *section_title(const kb_report *report, double threads, bool from_memory) {
    const char *data = from_memory ? "data from main memory" : "data in cache";
    if (isinf(threads)) {
        const double all = kb_json_number(report->machine, "all_threads", 0);
        return all > 0 ? kb_format("All threads (%g), %s", all, data) : kb_format("All threads, %s", data);
    }
    return threads == 1 ? kb_format("One thread, %s", data) : kb_format("%g threads, %s", threads, data);
}

/* A row of one case. */
static kb_summary_row row_of(const kb_report *report, kb_summary_case one) {
    const cJSON *params = one.results->params;
    const bool all = cJSON_IsString(kb_json_get(params, "threads"));
    kb_summary_row row = {.family = one.results->family,
                          .type = kb_json_string(params, "dtype", NULL),
                          .threads = all ? INFINITY : kb_json_number(params, "threads", 1),
                          .from_memory = comes_from_memory(report, one)};
    row.section = section_title(report, row.threads, row.from_memory);
    KB_APPEND(row.cases, row.case_count, one);
    return row;
}

static int compare_rows(const void *left, const void *right) {
    const kb_summary_row *a = left, *b = right;
    if (a->threads != b->threads) {
        return a->threads < b->threads ? -1 : 1;
    }
    if (a->from_memory != b->from_memory) {
        return a->from_memory - b->from_memory;
    }
    return (a->cases->results > b->cases->results) - (a->cases->results < b->cases->results);
}

static void free_rows(kb_summary_row *rows, size_t count) {
    for (size_t i = 0; i < count; i++) {
        free(rows[i].section);
        free(rows[i].cases);
        free(rows[i].cells);
    }
    free(rows);
}

/* A row for each case that some variant took on, in the summary's order. */
static kb_summary_row *rows_by_case(const kb_report *report, size_t *count) {
    kb_summary_row *rows = NULL;
    const kb_result *end = report->results + report->result_count;
    for (const kb_result *first = report->results, *next = first; first < end; first = next) {
        bool tried = false;
        for (; next < end && kb_results_share_case(first, next); next++) {
            tried |= next->status != KB_STATUS_SKIP;
        }
        if (tried) {
            KB_APPEND(rows, *count, row_of(report, (kb_summary_case){first, (size_t)(next - first)}));
        }
    }
    if (rows) {
        qsort(rows, *count, sizeof *rows, compare_rows);
    }
    return rows;
}

static void find_rows(kb_summary *summary) {
    size_t count = 0;
    kb_summary_row *singles = rows_by_case(summary->report, &count);
    kb_groups alike = {0};
    for (size_t i = 0; i < count; i++) {
        kb_groups_add(&alike, KB_KEY(singles[i].section, singles[i].family, singles[i].type), &singles[i]);
    }
    for (size_t i = 0; i < alike.count; i++) {
        kb_summary_row row = *(const kb_summary_row *)alike.items[i]->members[0];
        row.section = kb_copy(row.section);
        row.cases = NULL;
        row.case_count = 0;
        for (size_t m = 0; m < alike.items[i]->count; m++) {
            const kb_summary_row *single = alike.items[i]->members[m];
            KB_APPEND(row.cases, row.case_count, single->cases[0]);
        }
        KB_APPEND(summary->rows, summary->row_count, row);
    }
    kb_groups_free(&alike);
    free_rows(singles, count);
}

kb_summary kb_summarise(const kb_report *report) {
    kb_summary summary = {.report = report};
    if (kb_tally_report(report).timed) {
        find_columns(&summary);
    }
    if (summary.column_count) {
        find_rows(&summary);
        kb_summary_fill_cells(&summary);
        kb_summary_find_losses(&summary);
    }
    return summary;
}

void kb_summary_free(kb_summary *summary) {
    free_rows(summary->rows, summary->row_count);
    free(summary->columns);
    free(summary->losses);
    *summary = (kb_summary){0};
}

bool kb_report_is_survey(const kb_report *report) {
    kb_groups families = {0};
    bool named = false;
    for (size_t i = 0; i < report->result_count; i++) {
        const kb_result *result = &report->results[i];
        if (kb_result_timed(result)) {
            kb_groups_add(&families, KB_KEY(result->family), result);
            named |= kb_spec_is_survey(result->spec);
        }
    }
    const bool broad = families.count > 1;
    kb_groups_free(&families);
    return named || broad;
}

bool kb_spec_is_survey(const char *name) {
    return name && strcmp(name, "survey") == 0;
}

static bool has_onednn(const kb_report *report) {
    for (size_t i = 0; i < report->result_count; i++) {
        if (report->results[i].library && strstr(report->results[i].library, "onednn")) {
            return true;
        }
    }
    return false;
}

char *kb_unused_isas_sentence(const kb_report *report) {
    kb_strings isas = {0};
    kb_json_read_strings(report->machine, "unused_isas", &isas);
    if (isas.count == 0) {
        return NULL;
    }
    char *names = kb_strings_join(&isas, ", ");
    char *sentence = kb_format("No built-in variant uses this CPU's %s; oneDNN may%s.", names,
                               has_onednn(report) ? "" : ": try --lib onednn");
    free(names);
    kb_strings_free(&isas);
    return sentence;
}

void kb_noise_sentences(const cJSON *machine, kb_strings *sentences) {
    const cJSON *noise = kb_json_get(machine, "noise"), *item = NULL;
    cJSON_ArrayForEach (item, noise) {
        const char *message = kb_json_string(item, "message", NULL);
        if (message) {
            kb_strings_add(sentences, message);
        }
    }
}
