#include "check/very_long.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/system.h"
#include "check/case_builder.h"
#include "check/checks.h"
#include "check/pass.h"
#include "family/calls.h"
#include "family/registry.h"

enum {
    SHORTER_BY = 16,
    /* The shorter case may fit a cache that the whole one doesn't, and the machine may be busy. */
    MARGIN = 10,
    /* A second try is affordable up to twice the timeout, and this. */
    SPARE_SECONDS = 10,
    /* Longer than a stall of the machine, however small the timeout. */
    LEAST_SECONDS = 2,
    /* A huge case is first tried with this much less filler, to see if its call fits in these seconds.
     */
    TRIED_SHORTER_BY = 128,
    HUGE_SECONDS = 5,
    EXHAUSTIVE_SECONDS = 300,
};

typedef struct long_axis {
    kb_case_builder builder;
    kb_shrink_target target;
    int64_t length;
} long_axis;

static long_axis longest_axis(const kb_case *problem) {
    const kb_case_builder builder = kb_case_builder_of(problem);
    kb_shrink_target longest = {0};
    int64_t length = 0;
    for (int i = 0; i < problem->family->field_count; i++) {
        const kb_field *field = &problem->family->fields[i];
        const bool set = builder.rules[i] == KB_AT_VALUE && field->role != KB_STRIDE;
        const int64_t axes = set && field->type == KB_FIELD_SHAPE ? builder.values[i].shape->rank
                                                                  : set && field->type == KB_FIELD_INT;
        for (kb_shrink_target target = {.field = i, .coupled = true}; target.axis < axes; target.axis++) {
            if (kb_case_builder_read(&builder, target) > length) {
                length = kb_case_builder_read(&builder, target);
                longest = target;
            }
        }
    }
    return (long_axis){builder, longest, length};
}

static bool with_length(const long_axis *axis, int64_t length, kb_case *other) {
    const kb_case_builder changed = kb_case_builder_with(axis->builder, axis->target, length);
    const bool valid = kb_case_builder_finish(&changed, other);
    other->once = true;
    return valid;
}

static kb_variant_run *try_case(kb_case_run *again, const kb_case_run *first, const kb_variant_info *variant,
                                const kb_case *problem, double timeout) {
    kb_error unused;
    kb_case_run_open(again, first->pool, first->settings, problem, first->index);
    again->timeout = timeout;
    again->ample_time = true;
    kb_variant_run *run = kb_case_run_add(again, variant);
    kb_check_case(again, &unused);
    return run;
}

void kb_retry_overdue(const kb_case_run *case_run, kb_variant_run *run) {
    kb_case shorter;
    kb_case_run again;
    const long_axis axis = longest_axis(case_run->problem);
    if (kb_interrupted() || axis.length <= SHORTER_BY ||
        !with_length(&axis, axis.length / SHORTER_BY + 1, &shorter)) {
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

bool kb_huge_is_costly(const kb_case *problem) {
    return kb_family_work(problem->family, problem->values).operations > 1e9;
}

uint32_t kb_huge_tensors(const kb_case_run *case_run) {
    uint32_t bits = 0;
    for (int i = 0; i < case_run->placement.count; i++) {
        const kb_tensor *tensor = &case_run->placement.tensors[i];
        const bool huge =
            case_run->placement.windows[i].runs.span >> 31 >= (int64_t)kb_dtype_size(tensor->type);
        bits |= (uint32_t)huge << (2 * i + (tensor->access != KB_READ));
    }
    return bits;
}

typedef struct huge_case {
    long_axis axis;
    int64_t filler_steps;
    double seconds; /* that its call may be expected to take */
    kb_placement whole;
} huge_case;

/* The whole numbers that timing draws afresh are indices, and have to name the steps that hold values. */
static void shift_indices(const kb_case_run *case_run, int64_t steps) {
    for (int i = 0; i < case_run->placement.count; i++) {
        const kb_tensor *tensor = &case_run->placement.tensors[i];
        const void *own = case_run->data.inputs[i];
        void *placed = case_run->pool->arena.base + case_run->placement.windows[i].offset;
        for (int64_t at = 0; tensor->timing_sets && at < kb_tensor_elements(tensor); at++) {
            if (tensor->type == KB_S32) {
                ((int32_t *)placed)[at] = (int32_t)(((const int32_t *)own)[at] + steps);
            } else if (tensor->type == KB_S64) {
                ((int64_t *)placed)[at] = ((const int64_t *)own)[at] + steps;
            }
        }
    }
}

/* Prepares the variant for the placed tensors, with that many steps of filler before them. */
static bool prepare_with_filler(kb_case_run *case_run, kb_variant_run *run, huge_case *huge, int64_t steps) {
    kb_case longer;
    if (!with_length(&huge->axis, huge->axis.length - huge->filler_steps + steps, &longer)) {
        return false;
    }
    kb_plan_placement(&huge->whole, case_run->pool, &longer);
    for (int i = 0; i < huge->whole.count; i++) {
        kb_window *window = &case_run->placement.windows[i];
        window->filler = huge->whole.windows[i].runs.span - window->runs.span;
    }
    free(case_run->worker_id);
    case_run->worker_id = kb_worker_id(&longer);
    shift_indices(case_run, steps);
    return kb_case_run_prepare(case_run, run);
}

static void call_huge(kb_checker *self, kb_variant_run *run) {
    kb_case_run *case_run = self->case_run;
    huge_case *huge = self->pass->context;
    if (prepare_with_filler(case_run, run, huge, huge->filler_steps / TRIED_SHORTER_BY)) {
        kb_call_unjudged(self, run, kb_call_request(self, run));
        kb_case_run_release(case_run, run);
        kb_case_run_place(case_run, case_run->placement.options);
        if (TRIED_SHORTER_BY * run->call_seconds > huge->seconds) {
            kb_run_skip(run, "it is too slow for so huge a case; --level long or --timeout gives it longer");
        }
        /* The shorter call has shown that the time allowed is ample, so running out of it is a hang. */
        const double ample = MARGIN * TRIED_SHORTER_BY * (run->prepare_seconds + run->call_seconds);
        case_run->ample_time = fmax(ample, LEAST_SECONDS) <= case_run->timeout;
    }
    if (kb_run_passes(run) && prepare_with_filler(case_run, run, huge, huge->filler_steps)) {
        kb_call_and_judge(self, run, kb_call_request(self, run));
    }
    case_run->ample_time = false;
    /* It may have stopped at an allocation. */
    if (run->result.status == KB_STATUS_SKIP) {
        kb_case_run_retire(case_run, run->variant->provider);
    }
    char *where =
        kb_format("with values only from %s=%" PRId64 " on, and indices counted from there",
                  case_run->problem->family->fields[huge->axis.target.field].name, huge->filler_steps);
    kb_qualify_failure(run, run->result.failure.kind == KB_FAILURE_MISMATCH ? where : NULL, "past 32 bits");
    kb_extend_failure(run, "an offset or a count may have overflowed 32 bits");
    free(where);
}

bool kb_check_huge(kb_case_run *case_run, kb_error *error) {
    const kb_case *listed = case_run->problem;
    const kb_placement planned = case_run->placement;
    const double given = case_run->settings->timeout;
    const double seconds = given > 0 ? given : case_run->exhaustive ? EXHAUSTIVE_SECONDS : HUGE_SECONDS;
    huge_case huge = {.axis = longest_axis(listed),
                      .seconds = kb_huge_is_costly(listed) ? seconds : INFINITY};
    huge.filler_steps = (int64_t)exp2(floor(log2((double)huge.axis.length)));
    kb_checker checker = {.case_run = case_run, .dumper = {.case_run = case_run, .error = error}};
    kb_case end;
    if (with_length(&huge.axis, huge.axis.length - huge.filler_steps, &end)) {
        case_run->problem = &end;
        case_run->whole = &huge.whole;
        case_run->pool->most_worker_bytes = KB_MOST_HUGE_BYTES;
        case_run->timeout = (given > 0 ? 1 : MARGIN) * seconds;
        kb_plan_placement(&case_run->placement, case_run->pool, &end);
        case_run->checking = kb_case_run_allocate(case_run);
    }
    if (case_run->checking && kb_dataset_generate(&case_run->data, KB_FILL_RANDOM, 0, 0)) {
        kb_run_pass(&checker, &(kb_pass){KB_CHECK_BOUNDS, KB_AT_START, call_huge, &huge});
    }
    for (size_t i = 0; i < case_run->run_count; i++) {
        if (!case_run->runs[i].called) {
            kb_run_skip(&case_run->runs[i], "only the bounds check applies to this case");
        }
    }
    kb_dataset_close(&case_run->data);
    case_run->checking = false;
    case_run->problem = listed;
    case_run->whole = NULL;
    case_run->pool->most_worker_bytes = 0;
    case_run->placement = planned;
    return !checker.dumper.failed;
}
