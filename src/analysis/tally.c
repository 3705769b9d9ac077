#include "analysis/tally.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/summary.h"
#include "analysis/workloads.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/units.h"
#include "model/coverage.h"
#include "model/throughput.h"

static void count(kb_tally *tally, const kb_result *result, const kb_result *previous) {
    tally->statuses[result->status]++;
    tally->cases += !previous || !kb_results_share_case(previous, result);
    tally->timed += kb_result_timed(result);
    tally->warned += result->warnings.count > 0;
    if (result->status == KB_STATUS_PASS && result->accuracy.measured) {
        tally->worst_bound = fmax(tally->worst_bound, result->accuracy.bound_used);
        tally->worst_error = fmax(tally->worst_error, result->accuracy.max_abs);
    }
}

kb_tally kb_tally_report(const kb_report *report) {
    kb_tally tally = {.worst_bound = NAN, .worst_error = NAN};
    for (size_t i = 0; i < report->result_count; i++) {
        count(&tally, &report->results[i], i ? &report->results[i - 1] : NULL);
    }
    return tally;
}

kb_tally kb_tally_group(const kb_group *results) {
    kb_tally tally = {.worst_bound = NAN, .worst_error = NAN};
    for (size_t i = 0; i < results->count; i++) {
        count(&tally, results->members[i], i ? results->members[i - 1] : NULL);
    }
    return tally;
}

static kb_total total_of(const char *variant, const kb_group *results, size_t cases) {
    kb_total total = {.variant = variant, .tally = kb_tally_group(results), .time_ns = NAN, .speedup = NAN};
    double sum = 0, baseline = 0;
    size_t counted = 0;
    for (size_t i = 0; i < results->count; i++) {
        const kb_result *result = results->members[i];
        if (kb_result_counts(result)) {
            counted++;
            sum += result->count * kb_time_of(result).middle;
            baseline += result->count * kb_time_of(result).middle * kb_speedup_of(result);
        }
    }
    if (counted == cases) {
        total.time_ns = sum;
        total.speedup = baseline / sum;
    }
    return total;
}

/* As `--variant best` chooses: of each case, the last variant of the highest built-in ISA that didn't skip
 * it. */
static kb_group best_of(const kb_report *report, const kb_group *spec) {
    kb_group best = {0};
    for (size_t i = 0; i < spec->count; i++) {
        const kb_result *result = spec->members[i], *last = best.count ? best.members[best.count - 1] : NULL;
        const int rank = result->status == KB_STATUS_SKIP ? -1 : kb_builtin_rank(report, result);
        if (rank >= 0 && !(last && kb_results_share_case(last, result))) {
            KB_APPEND(best.members, best.count, result);
        } else if (rank >= 0 && rank >= kb_builtin_rank(report, last)) {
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

/* A library that lacks some cases is set against the best ISAs on those that it has. Allocated, or NULL. */
static char *describe_part(const kb_group *results, const kb_group *best, size_t cases) {
    double own = 0, theirs = 0;
    size_t shared = 0;
    for (size_t i = 0, at = 0; i < results->count; i++) {
        const kb_result *result = results->members[i];
        while (at < best->count && ((const kb_result *)best->members[at])->case_index < result->case_index) {
            at++;
        }
        const kb_result *other = at < best->count ? best->members[at] : NULL;
        if (kb_result_counts(result) && kb_result_counts(other) && kb_results_share_case(result, other)) {
            own += result->count * kb_time_of(result).middle;
            theirs += result->count * kb_time_of(other).middle;
            shared++;
        }
    }
    return shared ? kb_format("on %zu of %zu cases, %s as long as the highest ISA", shared, cases,
                              kb_show_number(own / theirs, "x").text)
                  : NULL;
}

/* A built-in variant that skipped a case has no total, and its part is in the mix. */
static bool has_row(const kb_total *total, const kb_group *results, size_t cases) {
    const size_t *statuses = total->tally.statuses;
    return statuses[KB_STATUS_FAIL] || statuses[KB_STATUS_ERROR] || statuses[KB_STATUS_PASS] == cases ||
           (statuses[KB_STATUS_PASS] &&
            (!total->tally.timed || ((const kb_result *)results->members[0])->library));
}

static void add_rows(kb_spec_totals *totals, const kb_report *report, const kb_group *spec, size_t cases) {
    const kb_group best = best_of(report, spec);
    kb_groups variants = by_variant(spec), mix = by_variant(&best);
    const bool mixed = mix.count > 1 && kb_tally_group(&best).timed == cases;
    for (size_t i = 0; i < variants.count; i++) {
        const kb_group *results = variants.items[i];
        kb_total total = total_of(results->key.parts[0], results, cases);
        if (has_row(&total, results, cases)) {
            total.note = isnan(total.time_ns) && !total.tally.statuses[KB_STATUS_FAIL]
                             ? describe_part(results, &best, cases)
                             : NULL;
            KB_APPEND(totals->rows, totals->row_count, total);
        }
    }
    if (mixed) {
        kb_total total = total_of("best", &best, cases);
        total.note = describe_mix(&mix);
        KB_APPEND(totals->rows, totals->row_count, total);
    }
    kb_groups_free(&mix);
    kb_groups_free(&variants);
    free(best.members);
}

/* Up to the colon, after which the list of what is left out can be long. */
static char *title_of(const kb_report *report, const char *spec, const kb_tally *tally) {
    kb_text title;
    FILE *out = kb_text_open(&title);
    fprintf(out, "%s: %zu case%s%s", spec ? spec : "inline cases", tally->cases,
            kb_plural((double)tally->cases), tally->timed ? ", weighted by count" : "");
    kb_strings left_out = {0};
    kb_json_read_strings(report->options, "left_out", &left_out);
    for (size_t i = 0; spec && i < left_out.count; i++) {
        const char *item = left_out.items[i];
        if (strncmp(item, spec, strlen(spec)) == 0 && strncmp(item + strlen(spec), ": ", 2) == 0) {
            const char *what = item + strlen(spec) + 2;
            fprintf(out, "; leaves out %.*s", (int)strcspn(what, ":"), what);
        }
    }
    kb_strings_free(&left_out);
    return kb_text_close(&title);
}

kb_totals kb_totals_of(const kb_report *report) {
    kb_totals totals = {0};
    kb_groups specs = {0};
    for (size_t i = 0; i < report->result_count; i++) {
        kb_groups_add(&specs, KB_KEY(report->results[i].spec), &report->results[i]);
    }
    for (size_t i = 0; i < specs.count; i++) {
        const kb_result *first = specs.items[i]->members[0];
        kb_tally tally = kb_tally_group(specs.items[i]);
        /* The survey's cases make no workload, nor do a model's phases, so their sum would mean nothing. */
        const bool summarised =
            tally.timed && (kb_spec_is_survey(first->spec) || kb_spec_is_model(report, first->spec));
        if (!summarised && (tally.cases > 1 || (tally.timed && (first->spec || first->count != 1)))) {
            kb_spec_totals spec = {.title = title_of(report, first->spec, &tally)};
            add_rows(&spec, report, specs.items[i], tally.cases);
            KB_APPEND(totals.specs, totals.count, spec);
        }
    }
    kb_groups_free(&specs);
    return totals;
}

void kb_totals_free(kb_totals *totals) {
    for (size_t i = 0; i < totals->count; i++) {
        for (size_t r = 0; r < totals->specs[i].row_count; r++) {
            free(totals->specs[i].rows[r].note);
        }
        free(totals->specs[i].rows);
        free(totals->specs[i].title);
    }
    free(totals->specs);
    *totals = (kb_totals){0};
}

kb_exit kb_result_exit(const kb_result *result, bool strict) {
    if (result->status == KB_STATUS_FAIL || (strict && result->warnings.count)) {
        return KB_EXIT_FAILED;
    }
    return result->status == KB_STATUS_ERROR ? KB_EXIT_MACHINE : KB_EXIT_OK;
}

const char *kb_report_usage_error(const kb_report *report) {
    const bool idle = report->complete && !kb_shard_is_partial(report->shard) &&
                      kb_tally_report(report).statuses[KB_STATUS_SKIP] == report->result_count;
    return report->usage_error || !idle ? report->usage_error
                                        : "nothing ran: no variant of the report took any case";
}

static kb_exit report_exit(const kb_report *report, kb_error *why) {
    if (kb_report_usage_error(report)) {
        if (!report->usage_error) {
            kb_error_set(why, KB_EXIT_USAGE, "%s", kb_report_usage_error(report));
        }
        return KB_EXIT_USAGE;
    }
    const bool strict = kb_json_flag(report->options, "strict");
    kb_exit exit = report->complete ? KB_EXIT_OK : KB_EXIT_MACHINE;
    for (size_t i = 0; i < report->result_count; i++) {
        exit = kb_exit_worst(exit, kb_result_exit(&report->results[i], strict));
    }
    return exit;
}

kb_exit kb_documents_exit(const kb_documents *documents, kb_error *why) {
    kb_exit exit = KB_EXIT_OK;
    *why = (kb_error){0};
    for (size_t i = 0; i < documents->report_count; i++) {
        exit = kb_exit_worst(exit, report_exit(&documents->reports[i], why));
    }
    for (size_t i = 0; i < documents->comparison_count; i++) {
        const kb_comparison *comparison = &documents->comparisons[i];
        kb_error own;
        exit = kb_exit_worst(exit, kb_comparison_exit(comparison, &own));
        exit = kb_exit_worst(exit, comparison->complete ? KB_EXIT_OK : KB_EXIT_MACHINE);
        *why = *own.message && !comparison->usage_error ? own : *why;
    }
    why->exit = exit;
    return exit;
}
