#include "analysis/totals.h"
#include "base/units.h"
#include "format/sections.h"
#include "format/table.h"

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

void kb_section_totals(kb_page *page, const kb_report *report) {
    static const kb_column columns[TOTAL_COLUMNS] = {{"variant", false}, {"ran", true},    {"skipped", true},
                                                     {"failed", true},   {"errors", true}, {"total", true},
                                                     {"speed-up", true}};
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
