#include "check/stray.h"

#include <string.h>

#include "base/json.h"

bool kb_judge_stray(kb_case_run *case_run, kb_variant_run *run, const cJSON *answer) {
    const cJSON *stray = kb_json_get(answer, "stray");
    const kb_failure_kind kind = kb_diagnose_kind(stray, KB_FAILURE_OUT_OF_BOUNDS);
    const bool outside = kind == KB_FAILURE_OUT_OF_BOUNDS;
    if (!stray || (outside && case_run->settings->skipped[KB_CHECK_BOUNDS])) {
        return true;
    }
    /* Margins are there in every call, and the reproducer of a failure in timing has to time. */
    const char *check = case_run->check;
    if (outside && strcmp(check, KB_TIMING_CHECK) != 0) {
        case_run->check = kb_check_names[KB_CHECK_BOUNDS];
    }
    kb_case_run_fail(case_run, run, kb_diagnose_words(kind, kb_json_string(stray, "message", "")));
    case_run->check = check;
    /* As on the CPU, only a variant that leaves its inputs alone can be timed. */
    run->timeable = run->timeable && outside;
    return false;
}
