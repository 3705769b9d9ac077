#include "check/repeat.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
#include "family/calls.h"

enum {
    MOST_CALLS = 300,
    FEW_OVERLAPS = 4,
    MANY_OVERLAPS = 200,
    /* These limit the copies that --max-memory doesn't count. */
    MOST_KEPT_BYTES = 64 << 20,
    MOST_DOUBLED_BYTES = 256 << 20,
};

/* In operations and bytes: what a sweep spends on a series, and what a call costs beyond its work. */
static const double SERIES_WORK = 2e4, SAMPLED_SERIES_WORK = 5e5, CALL_WORK = 300;
/* Outside these, only a thorough check has two callers. The least holds where cases are timed, since starting
 * a thread takes longer than all the other checks of such a case. */
static const double LEAST_OVERLAPPED_WORK = 1e4, MOST_OVERLAPPED_WORK = 2e7;
/* For a series in a sweep, whose calls may be slow for their work; and for all of a thorough case's. */
static const double SERIES_SECONDS = 0.001, THOROUGH_SECONDS = 1;

static double work_of(const kb_case_run *case_run) {
    const kb_work work = kb_family_work(case_run->problem->family, case_run->problem->values);
    return work.operations + work.bytes + CALL_WORK;
}

static bool can_be_doubled(const kb_case_run *case_run) {
    return case_run->placement.regions[case_run->placement.count] <= MOST_DOUBLED_BYTES;
}

static bool is_variable(const kb_tensor *tensor) {
    return tensor->access & KB_READ && !tensor->constant;
}

void kb_repeater_keep(kb_repeater *repeater, const kb_case_run *case_run) {
    const kb_placement *placement = &case_run->placement;
    int64_t bytes = 0;
    for (int i = 0; i < placement->count; i++) {
        bytes += is_variable(&placement->tensors[i]) ? kb_tensor_bytes(&placement->tensors[i]) : 0;
    }
    if ((int64_t)repeater->count * bytes > MOST_KEPT_BYTES) {
        return;
    }
    kb_variables set = {0};
    for (int i = 0; i < placement->count; i++) {
        const size_t size = (size_t)kb_tensor_bytes(&placement->tensors[i]);
        if (is_variable(&placement->tensors[i])) {
            set.dense[i] = memcpy(kb_alloc(size + 1, 1), case_run->data.inputs[i], size);
        }
    }
    KB_APPEND(repeater->sets, repeater->count, set);
}

void kb_repeater_place_second_caller(kb_repeater *repeater, const kb_case_run *case_run) {
    const double work = work_of(case_run), least = case_run->pool->timed ? LEAST_OVERLAPPED_WORK : 0;
    if (!can_be_doubled(case_run) ||
        !(case_run->thorough || (case_run->sampled && work >= least && work < MOST_OVERLAPPED_WORK))) {
        return;
    }
    /* One placement serves every variant. */
    kb_variant_info strictest = {0};
    for (size_t i = 0; i < case_run->run_count; i++) {
        strictest.alignment = kb_max(strictest.alignment, case_run->runs[i].variant->alignment);
        strictest.overread = kb_max(strictest.overread, case_run->runs[i].variant->overread);
    }
    kb_placement second = case_run->placement;
    second.regions[0] = case_run->placement.regions[second.count];
    kb_error ignored;
    if (kb_placement_open(&second, &ignored)) {
        kb_placement_move(&second, kb_pass_placement(&(kb_pass){.check = KB_CHECK_REPEAT}, &strictest));
        for (int i = 0; i < second.count; i++) {
            kb_placement_write(&second, i, case_run->data.inputs[i]);
        }
        repeater->second = second;
    }
}

void kb_repeater_free(kb_repeater *repeater) {
    for (size_t i = 0; i < repeater->count * KB_MAX_TENSORS; i++) {
        free(repeater->sets[i / KB_MAX_TENSORS].dense[i % KB_MAX_TENSORS]);
    }
    free(repeater->sets);
    *repeater = (kb_repeater){0};
}

/* Resets the outputs too. */
static void place_variables(kb_case_run *case_run, void *const *dense) {
    const bool in_place = case_run->inputs_placed && dense == case_run->data.inputs;
    for (int i = 0; i < case_run->placement.count; i++) {
        const kb_tensor *tensor = &case_run->placement.tensors[i];
        if (!tensor->constant && (!in_place || tensor->access & KB_WRITE)) {
            kb_placement_write(&case_run->placement, i, dense[i]);
        }
    }
    case_run->inputs_placed = dense == case_run->data.inputs;
}

/* The built-in variants have had the sweep's series. */
static double patience_with(const kb_variant_run *run) {
    return run->variant->provider->library ? 1 : 0.1;
}

/* The variants share them. */
static double thorough_seconds(const kb_case_run *case_run) {
    size_t passing = 0;
    for (size_t i = 0; i < case_run->run_count; i++) {
        passing += kb_run_passes(&case_run->runs[i]);
    }
    return THOROUGH_SECONDS / (double)passing;
}

/* Where calls are timed afterwards, those make the series. */
static int64_t series_length(const kb_case_run *case_run) {
    if (kb_placement_bytes(&case_run->placement) > MOST_DOUBLED_BYTES ||
        (case_run->pool->timed && !case_run->thorough)) {
        return 1;
    }
    const double afforded = (case_run->sampled ? SAMPLED_SERIES_WORK : SERIES_WORK) / work_of(case_run);
    return case_run->thorough ? MOST_CALLS : (int64_t)fmin(afforded, MOST_CALLS);
}

static cJSON *series_request(const kb_checker *self, const kb_variant_run *run, bool judged) {
    const kb_case_run *case_run = self->case_run;
    cJSON *request = kb_call_request(self, run);
    if (series_length(case_run) > 1) {
        kb_json_add_whole(request, "calls", series_length(case_run));
        /* The series on other values is the one that shows a replay, so it gets the most. */
        cJSON_AddNumberToObject(request, "seconds",
                                case_run->thorough
                                    ? thorough_seconds(case_run) * patience_with(run) * (judged ? 0.1 : 0.8)
                                    : SERIES_SECONDS);
    }
    return request;
}

static uint64_t hash_placed_outputs(kb_case_run *case_run) {
    for (int i = 0; i < case_run->placement.count; i++) {
        if (case_run->data.outputs[i]) {
            kb_placement_read(&case_run->placement, i, case_run->data.outputs[i]);
        }
    }
    return kb_dataset_hash_outputs(&case_run->data);
}

static bool mismatches(const kb_variant_run *run) {
    return run->result.status == KB_STATUS_FAIL && run->result.failure.kind == KB_FAILURE_MISMATCH;
}

/* The variant is prepared and first called on other values. A case's own inputs have no others. */
static void call_in_sequence(kb_checker *self, kb_variant_run *run, const kb_repeater *repeater) {
    kb_case_run *case_run = self->case_run;
    if (repeater->count) {
        place_variables(case_run, repeater->sets[0].dense);
    }
    if (!kb_case_run_prepare(case_run, run)) {
        return;
    }
    int64_t calls = kb_call_unjudged(self, run, series_request(self, run, false));
    if (!kb_run_passes(run)) {
        return;
    }
    const uint64_t earlier = calls > 1 && repeater->count ? hash_placed_outputs(case_run) : 0;
    for (int i = 0; i < 2 && kb_run_passes(run); i++) {
        cJSON *request = i ? series_request(self, run, true) : kb_call_request(self, run);
        if (!i && series_length(case_run) > 1) {
            cJSON_AddTrueToObject(request, "keep");
        }
        place_variables(case_run, case_run->data.inputs);
        calls += kb_call_and_judge(self, run, request);
    }
    if (mismatches(run)) {
        char *when = kb_format(
            "after an earlier call on the same buffers, in call %" PRId64 " since `prepare`", calls);
        kb_qualify_failure(run, when, "repeat");
        free(when);
        if (earlier == kb_dataset_hash_outputs(&case_run->data)) {
            kb_extend_failure(run, "it replays the output of an earlier call, on other values");
        }
    }
}

/* The variant run's slot is left as it was. */
static int64_t prepare_second_caller(kb_case_run *case_run, kb_variant_run *run, const kb_placement *second) {
    const kb_placement own = case_run->placement;
    const int64_t own_slot = run->slot;
    case_run->placement = *second;
    run->slot = -1;
    case_run->second_caller = true;
    kb_case_run_prepare(case_run, run);
    case_run->second_caller = false;
    case_run->placement = own;
    const int64_t slot = run->slot;
    /* Only a variant that declined still has its worker. */
    run->slot = slot >= 0 || run->result.status == KB_STATUS_SKIP ? own_slot : -1;
    return slot;
}

static void call_overlapped(kb_checker *self, kb_variant_run *run, const kb_placement *second) {
    kb_case_run *case_run = self->case_run;
    const int64_t own_slot = run->slot, beside = prepare_second_caller(case_run, run, second);
    if (beside >= 0) {
        place_variables(case_run, case_run->data.inputs);
        cJSON *request = kb_call_request(self, run);
        kb_json_add_whole(request, "beside", beside);
        kb_json_add_whole(request, "calls", case_run->thorough ? MANY_OVERLAPS : FEW_OVERLAPS);
        cJSON_AddNumberToObject(request, "seconds",
                                THOROUGH_SECONDS *
                                    fmax(0.02, case_run->thorough ? 0.2 * patience_with(run) : 0));
        kb_call_and_judge(self, run, request);
    }
    if (beside >= 0 && run->slot >= 0) {
        run->slot = beside;
        run->slot = kb_case_run_release(case_run, run) ? own_slot : -1;
    }
    kb_qualify_failure(run, "while another thread calls it with a state and tensors of its own",
                       KB_OVERLAPPED);
    kb_extend_failure(run,
                      "the two may share static memory; if that is meant, set the variant's not_reentrant");
}

static void repeat_calls(kb_checker *self, kb_variant_run *run) {
    const kb_repeater *repeater = self->pass->context;
    const kb_case_run *case_run = self->case_run;
    call_in_sequence(self, run, repeater);
    /* A second caller's pool of threads might outlive it, and get in the way of timing. */
    if (kb_run_passes(run) && repeater->second.arena && !run->variant->not_reentrant &&
        !run->variant->device && !(case_run->pool->timed && case_run->threads > 1) && !kb_interrupted()) {
        call_overlapped(self, run, &repeater->second);
        run->overlapped = true;
    }
}

void kb_check_repeat(kb_checker *self, kb_repeater *repeater) {
    kb_run_pass(self, &(kb_pass){KB_CHECK_REPEAT, KB_ALIGNED, repeat_calls, repeater});
}

/* A NaN outlasts a multiplication by 0, so a workspace that ordinary values leave harmless can keep one. */
static void call_after_special_values(kb_checker *self, kb_variant_run *run) {
    const kb_repeater *repeater = self->pass->context;
    kb_case_run *case_run = self->case_run;
    kb_case_run_prepare(case_run, run);
    for (size_t i = 0; i < repeater->count && kb_run_passes(run); i++) {
        place_variables(case_run, repeater->sets[i].dense);
        kb_call_unjudged(self, run, kb_call_request(self, run));
    }
    if (kb_run_passes(run)) {
        place_variables(case_run, case_run->data.inputs);
        kb_call_and_judge(self, run, kb_call_request(self, run));
    }
    kb_qualify_failure(run, "after a call on special values under the same `prepare`",
                       "after special values");
}

void kb_check_recovery(kb_checker *self, kb_repeater *repeater) {
    kb_run_pass(self, &(kb_pass){KB_CHECK_REPEAT, KB_ALIGNED, call_after_special_values, repeater});
}
