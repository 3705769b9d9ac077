#include "analysis/outcome.h"

#include "analysis/tally.h"
#include "base/json.h"
#include "model/coverage.h"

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
