#include <stdlib.h>

#include "base/memory.h"
#include "report/sections.h"
#include "report/summary.h"
#include "report/table.h"
#include "report/tally.h"
#include "report/units.h"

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

static void set_total(kb_row *row, const kb_group *results, size_t timed, size_t cases) {
    double total = 0, baseline = 0;
    for (size_t i = 0; i < results->count; i++) {
        const kb_result *result = results->members[i];
        if (kb_result_timed(result)) {
            total += result->count * result->time.median_ns;
            baseline += result->count * result->time.median_ns * result->speedup;
        }
    }
    if (timed == cases) {
        kb_row_set(row, TOTAL_TIME, KB_TONE_PLAIN, kb_show_time(total).text);
        kb_row_set(row, TOTAL_SPEEDUP, KB_TONE_PLAIN, kb_show_number(baseline / total, "x").text);
    } else if (timed > 0) {
        /* Kept out of the column, where it would look like the best total. */
        row->note =
            kb_format("not comparable: %s for only %zu of %zu cases", kb_show_time(total).text, timed, cases);
    }
}

static void add_total(kb_table *table, const char *title, const kb_group *results, size_t cases) {
    kb_tally tally = kb_tally_group(results);
    size_t failed = tally.statuses[KB_STATUS_FAIL];
    kb_row *row = kb_table_add_row(table);
    kb_row_set(row, TOTAL_VARIANT, KB_TONE_PLAIN, title);
    kb_row_set_count(row, TOTAL_RAN, KB_TONE_PLAIN, tally.statuses[KB_STATUS_PASS] + failed, true);
    kb_row_set_count(row, TOTAL_SKIPPED, KB_TONE_PLAIN, tally.statuses[KB_STATUS_SKIP], true);
    kb_row_set_count(row, TOTAL_FAILED, KB_TONE_BAD, failed, false);
    kb_row_set_count(row, TOTAL_ERRORS, KB_TONE_BAD, tally.statuses[KB_STATUS_ERROR], false);
    set_total(row, results, tally.timed, cases);
}

/* As `--variant best` chooses: of each case, the highest built-in ISA that didn't skip it. */
static kb_group best_of(const kb_report *report, const kb_group *spec) {
    kb_group best = {0};
    for (size_t i = 0; i < spec->count; i++) {
        const kb_result *result = spec->members[i], *last = best.count ? best.members[best.count - 1] : NULL;
        const int rank = result->status == KB_STATUS_SKIP ? -1 : kb_builtin_rank(report, result);
        if (rank >= 0 && !(last && kb_results_share_case(last, result))) {
            KB_APPEND(best.members, best.count, result);
        } else if (rank >= 0 && rank > kb_builtin_rank(report, last)) {
            best.members[best.count - 1] = result;
        }
    }
    return best;
}

static kb_groups by_variant(const kb_group *results) {
    kb_groups variants = {0};
    for (size_t i = 0; i < results->count; i++) {
        const kb_result *result = results->members[i];
        kb_groups_add(&variants, KB_KEY(result->variant), result);
    }
    return variants;
}

/* "avx512 on 3, avx512_vnni on 2" */
static char *describe_mix(const kb_groups *mix) {
    kb_text text;
    FILE *out = kb_text_open(&text);
    for (size_t i = 0; i < mix->count; i++) {
        fprintf(out, "%s%s on %zu", i ? ", " : "", mix->items[i]->key.parts[0], mix->items[i]->count);
    }
    return kb_text_close(&text);
}

/* Whether a variant has no total of its own, and nothing to show but its part in the mix. */
static bool is_only_in(const kb_groups *mix, const kb_group *results, size_t cases) {
    const kb_group *part = kb_groups_find(mix, results->key);
    const size_t tried = results->count - kb_tally_group(results).statuses[KB_STATUS_SKIP];
    return part && part->count == tried && tried < cases;
}

static void write_totals(kb_page *page, const kb_report *report, const kb_group *spec, size_t cases) {
    static const kb_column columns[TOTAL_COLUMNS] = {{"variant", false}, {"ran", true},    {"skipped", true},
                                                     {"failed", true},   {"errors", true}, {"total", true},
                                                     {"speed-up", true}};
    kb_table table = {.columns = columns, .column_count = TOTAL_COLUMNS};
    const kb_group best = best_of(report, spec);
    kb_groups variants = by_variant(spec), mix = by_variant(&best);
    const bool mixed = mix.count > 1 && kb_tally_group(&best).timed == cases;
    for (size_t i = 0; i < variants.count; i++) {
        if (!mixed || !is_only_in(&mix, variants.items[i], cases)) {
            add_total(&table, variants.items[i]->key.parts[0], variants.items[i], cases);
        }
    }
    if (mixed) {
        add_total(&table, "best", &best, cases);
        table.rows[table.row_count - 1].note = describe_mix(&mix);
    }
    kb_table_finish(&table, page);
    kb_groups_free(&mix);
    kb_groups_free(&variants);
    free(best.members);
}

void kb_section_totals(kb_page *page, const kb_report *report) {
    kb_groups specs = {0};
    for (size_t i = 0; i < report->result_count; i++) {
        kb_groups_add(&specs, KB_KEY(report->results[i].spec), &report->results[i]);
    }
    for (size_t i = 0; i < specs.count; i++) {
        const kb_result *first = specs.items[i]->members[0];
        kb_tally tally = kb_tally_group(specs.items[i]);
        /* The survey's cases make no workload, so their sum would mean nothing. */
        const bool summarised = tally.timed && kb_spec_is_survey(first->spec);
        if (!summarised && (tally.cases > 1 || (tally.timed && (first->spec || first->count != 1)))) {
            kb_page_heading(page, "Totals for %s: %zu case%s%s", first->spec ? first->spec : "inline cases",
                            tally.cases, kb_plural((double)tally.cases),
                            tally.timed ? ", weighted by count" : "");
            write_totals(page, report, specs.items[i], tally.cases);
        }
    }
    kb_groups_free(&specs);
}
