#include "analysis/tally.h"

#include <math.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"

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

bool kb_result_timed(const kb_result *result) {
    return !isnan(result->time.median_ns);
}

double kb_speedup_of(const kb_result *result) {
    return result->status == KB_STATUS_FAIL ? NAN : result->speedup;
}

void kb_describe_slow_values(const kb_result *result, kb_strings *sentences) {
    for (size_t i = 0; i < result->slow_value_count; i++) {
        const kb_slow_values *slow = &result->slow_values[i];
        KB_APPEND(sentences->items, sentences->count,
                  kb_format("%.*fx as long for %s", slow->ratio < 9.95, slow->ratio, slow->values));
    }
}

void kb_describe_speed(const kb_result *result, kb_strings *sentences) {
    kb_describe_slow_values(result, sentences);
    const double ratio = kb_time_of(result).middle / result->time.seen_ns;
    if (isfinite(ratio)) {
        KB_APPEND(
            sentences->items, sentences->count,
            kb_format("%.*fx as fast on values it has seen; the time is for new ones", ratio < 9.95, ratio));
    }
}

bool kb_results_share_case(const kb_result *first, const kb_result *second) {
    return first->case_index == second->case_index && strcmp(first->case_id, second->case_id) == 0;
}

bool kb_result_given_up(const kb_result *result) {
    static const char prefix[] = "given up";
    return result->status == KB_STATUS_SKIP && result->reason &&
           strncmp(result->reason, prefix, sizeof prefix - 1) == 0;
}

bool kb_report_is_sweep(const kb_report *report) {
    return kb_json_flag(report->options, "sweep");
}

char *kb_case_title(const char *name, const char *id) {
    return name && *name ? kb_format("%s (%s)", name, id) : kb_copy(id);
}
