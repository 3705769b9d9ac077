#include "check/overdue.h"

#include <math.h>

#include "base/system.h"
#include "check/case_builder.h"
#include "check/checks.h"
#include "spec/shape.h"

enum {
    SHORTER_BY = 16,
    /* The shorter case may fit a cache that the whole one doesn't, and the machine may be busy. */
    MARGIN = 10,
    /* A second try is affordable up to twice the timeout, and this. */
    SPARE_SECONDS = 10,
    /* Longer than a stall of the machine, however small the timeout. */
    LEAST_SECONDS = 2,
};

static bool shorten(const kb_case *problem, kb_case *shorter) {
    const kb_case_builder case_builder = kb_case_builder_of(problem);
    kb_shrink_target longest = {0};
    int64_t length = 0;
    for (int i = 0; i < problem->family->field_count; i++) {
        const kb_field *field = &problem->family->fields[i];
        const bool set = case_builder.rules[i] == KB_AT_VALUE && field->role != KB_STRIDE;
        const int64_t axes = set && field->type == KB_FIELD_SHAPE ? case_builder.values[i].shape->rank
                                                                  : set && field->type == KB_FIELD_INT;
        for (kb_shrink_target target = {.field = i, .coupled = true}; target.axis < axes; target.axis++) {
            if (kb_case_builder_read(&case_builder, target) > length) {
                length = kb_case_builder_read(&case_builder, target);
                longest = target;
            }
        }
    }
    if (length <= SHORTER_BY) {
        return false;
    }
    const kb_case_builder cut = kb_case_builder_with(case_builder, longest, length / SHORTER_BY + 1);
    const bool valid = kb_case_builder_finish(&cut, shorter);
    shorter->once = true;
    return valid;
}

static kb_variant_run *try_case(kb_case_run *again, const kb_case_run *first, const kb_variant_info *variant,
                                const kb_case *problem, double timeout) {
    kb_error unused;
    kb_case_run_open(again, first->pool, first->settings, problem, first->index);
    again->timeout = timeout;
    again->retrying = true;
    kb_variant_run *run = kb_case_run_add(again, variant);
    kb_check_case(again, &unused);
    return run;
}

void kb_retry_overdue(const kb_case_run *case_run, kb_variant_run *run) {
    kb_case shorter;
    kb_case_run again;
    if (kb_interrupted() || !shorten(case_run->problem, &shorter)) {
        return;
    }
    const kb_variant_run *timed = try_case(&again, case_run, run->variant, &shorter, case_run->timeout);
    const double patience = kb_run_passes(timed)
                                ? MARGIN * SHORTER_BY * (timed->prepare_seconds + timed->call_seconds)
                                : INFINITY;
    kb_case_run_close(&again);
    if (patience > 2 * case_run->timeout + SPARE_SECONDS || kb_interrupted()) {
        return;
    }
    kb_variant_run *retried = try_case(&again, case_run, run->variant, case_run->problem,
                                       fmax(fmax(patience, LEAST_SECONDS), case_run->timeout));
    const kb_variant_run skipped = *run;
    *run = *retried;
    *retried = skipped;
    kb_case_run_close(&again);
}
