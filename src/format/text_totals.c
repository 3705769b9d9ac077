/* The tables with a row per variant: of a sweep, and of each spec's totals. */
#include "format/text.h"

#include <stdlib.h>

#include "analysis/tally.h"
#include "base/units.h"

/* Fills four columns from `first` on. */
static void set_counts(kb_row *row, size_t first, const kb_tally *tally) {
    kb_row_set_count(row, first, KB_TONE_GOOD, tally->statuses[KB_STATUS_PASS], true);
    kb_row_set_count(row, first + 1, KB_TONE_BAD, tally->statuses[KB_STATUS_FAIL], true);
    kb_row_set_count(row, first + 2, KB_TONE_PLAIN, tally->statuses[KB_STATUS_SKIP], true);
    kb_row_set_count(row, first + 3, KB_TONE_BAD, tally->statuses[KB_STATUS_ERROR], true);
}

/* What a variant's counts don't say: that it was given up, why it ran nothing, what it was allowed. */
static char *sweep_note(const kb_group *results, const kb_tally *tally) {
    kb_strings notes = {0};
    const kb_result *first = results->members[0];
    if (tally->statuses[KB_STATUS_SKIP] == results->count && first->reason) {
        kb_strings_add(&notes, first->reason);
    }
    for (size_t i = 0; i < results->count; i++) {
        const kb_result *result = results->members[i];
        if (kb_result_given_up(result)) {
            kb_strings_add_once(&notes, "given up");
        }
        for (size_t a = 0; a < result->allowances.count; a++) {
            kb_strings_add_once(&notes, result->allowances.items[a]);
        }
    }
    char *note = notes.count ? kb_strings_join(&notes, "; ") : NULL;
    kb_strings_free(&notes);
    return note;
}

/* A row per family and variant, in place of a sweep's results. */
void kb_page_sweep(kb_page *page, const kb_report *report) {
    enum {
        FAMILY,
        NAME,
        COUNTS,
        WARNED = COUNTS + 4,
        WORST,
        SWEEP_COLUMNS
    };
    static const kb_column columns[SWEEP_COLUMNS] = {{.title = "family"},
                                                     {.title = "variant"},
                                                     {.title = "passed", .numeric = true},
                                                     {.title = "failed", .numeric = true},
                                                     {.title = "skipped", .numeric = true},
                                                     {.title = "errors", .numeric = true, .spare = 1},
                                                     {.title = "warned", .numeric = true},
                                                     {.title = "of bound", .numeric = true}};
    kb_groups variants = {0};
    for (size_t i = 0; i < report->result_count; i++) {
        const kb_result *result = &report->results[i];
        kb_groups_add(&variants, KB_KEY(result->family, result->variant), result);
    }
    kb_table table = {.columns = columns, .column_count = SWEEP_COLUMNS};
    for (size_t i = 0; i < variants.count; i++) {
        const kb_result *first = variants.items[i]->members[0];
        kb_tally tally = kb_tally_group(variants.items[i]);
        kb_row *row = kb_table_add_row(&table);
        kb_row_set(row, FAMILY, KB_TONE_PLAIN, first->family);
        kb_row_set(row, NAME, KB_TONE_PLAIN, first->variant);
        set_counts(row, COUNTS, &tally);
        kb_row_set_count(row, WARNED, KB_TONE_WARN, tally.warned, false);
        kb_row_set_bound_used(row, WORST, tally.worst_bound, tally.worst_error,
                              tally.statuses[KB_STATUS_FAIL] > 0);
        row->note = sweep_note(variants.items[i], &tally);
    }
    kb_page_gap(page);
    kb_table_finish(&table, page);
    kb_groups_free(&variants);
}

enum {
    TOTAL_VARIANT,
    TOTAL_RAN,
    TOTAL_SKIPPED,
    TOTAL_FAILED,
    TOTAL_ERRORS,
    TOTAL_TIME,
    TOTAL_SPEEDUP,
    TOTAL_COLUMNS,
};

static void add_total(kb_table *table, const kb_total *total) {
    const size_t *statuses = total->tally.statuses, failed = statuses[KB_STATUS_FAIL];
    kb_row *row = kb_table_add_row(table);
    kb_row_set(row, TOTAL_VARIANT, KB_TONE_PLAIN, total->variant);
    kb_row_set_count(row, TOTAL_RAN, KB_TONE_PLAIN, statuses[KB_STATUS_PASS] + failed, true);
    kb_row_set_count(row, TOTAL_SKIPPED, KB_TONE_PLAIN, statuses[KB_STATUS_SKIP], true);
    kb_row_set_count(row, TOTAL_FAILED, KB_TONE_BAD, failed, false);
    kb_row_set_count(row, TOTAL_ERRORS, KB_TONE_BAD, statuses[KB_STATUS_ERROR], false);
    kb_row_set(row, TOTAL_TIME, KB_TONE_PLAIN, kb_show_time(total->time_ns).text);
    kb_row_set(row, TOTAL_SPEEDUP, KB_TONE_PLAIN, kb_show_number(total->speedup, "x").text);
    row->note = kb_copy(total->note);
}

void kb_page_totals(kb_page *page, const kb_report *report) {
    static const kb_column columns[TOTAL_COLUMNS] = {{.title = "variant"},
                                                     {.title = "ran", .numeric = true},
                                                     {.title = "skipped", .numeric = true},
                                                     {.title = "failed", .numeric = true},
                                                     {.title = "errors", .numeric = true},
                                                     {.title = "total", .numeric = true},
                                                     {.title = "speed-up", .numeric = true}};
    kb_totals totals = kb_totals_of(report);
    for (size_t i = 0; i < totals.count; i++) {
        kb_table table = {.columns = columns, .column_count = TOTAL_COLUMNS};
        for (size_t r = 0; r < totals.specs[i].row_count; r++) {
            add_total(&table, &totals.specs[i].rows[r]);
        }
        kb_page_heading(page, "Totals for %s", totals.specs[i].title);
        kb_table_finish(&table, page);
    }
    kb_totals_free(&totals);
}
