#include "check/repeat.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/signals.h"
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

static double work_of(const kb_trial *trial) {
    const kb_work work = kb_family_work(trial->problem->family, trial->problem->values);
    return work.operations + work.bytes + CALL_WORK;
}

static bool can_be_doubled(const kb_trial *trial) {
    return trial->stage.regions[trial->stage.count] <= MOST_DOUBLED_BYTES;
}

static bool is_variable(const kb_tensor *tensor) {
    return tensor->access & KB_READ && !tensor->constant;
}

void kb_repeater_keep(kb_repeater *repeater, const kb_trial *trial) {
    const kb_stage *stage = &trial->stage;
    int64_t bytes = 0;
    for (int i = 0; i < stage->count; i++) {
        bytes += is_variable(&stage->tensors[i]) ? kb_tensor_bytes(&stage->tensors[i]) : 0;
    }
    if ((int64_t)repeater->count * bytes > MOST_KEPT_BYTES) {
        return;
    }
    kb_variables set = {0};
    for (int i = 0; i < stage->count; i++) {
        const size_t size = (size_t)kb_tensor_bytes(&stage->tensors[i]);
        if (is_variable(&stage->tensors[i])) {
            set.dense[i] = memcpy(kb_alloc(size + 1, 1), trial->data.inputs[i], size);
        }
    }
    KB_APPEND(repeater->sets, repeater->count, set);
}

void kb_repeater_stage_second_caller(kb_repeater *repeater, const kb_trial *trial) {
    const double work = work_of(trial), least = trial->pool->timed ? LEAST_OVERLAPPED_WORK : 0;
    if (!can_be_doubled(trial) ||
        !(trial->thorough || (trial->sampled && work >= least && work < MOST_OVERLAPPED_WORK))) {
        return;
    }
    /* One placement serves every variant. */
    kb_offer strictest = {0};
    for (size_t i = 0; i < trial->entry_count; i++) {
        strictest.alignment = kb_max(strictest.alignment, trial->entries[i].offer->alignment);
        strictest.overread = kb_max(strictest.overread, trial->entries[i].offer->overread);
    }
    kb_stage second = trial->stage;
    second.regions[0] = trial->stage.regions[second.count];
    kb_error ignored;
    if (kb_stage_open(&second, &ignored)) {
        kb_stage_move(&second, kb_pass_placement(&(kb_pass){.check = KB_CHECK_REPEAT}, &strictest));
        for (int i = 0; i < second.count; i++) {
            kb_stage_write(&second, i, trial->data.inputs[i]);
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
static void stage_variables(kb_trial *trial, void *const *dense) {
    const bool in_place = trial->inputs_staged && dense == trial->data.inputs;
    for (int i = 0; i < trial->stage.count; i++) {
        const kb_tensor *tensor = &trial->stage.tensors[i];
        if (!tensor->constant && (!in_place || tensor->access & KB_WRITE)) {
            kb_stage_write(&trial->stage, i, dense[i]);
        }
    }
    trial->inputs_staged = dense == trial->data.inputs;
}

/* The built-in variants have had the sweep's series. */
static double patience_with(const kb_entry *entry) {
    return entry->offer->provider->library ? 1 : 0.1;
}

/* The variants share them. */
static double thorough_seconds(const kb_trial *trial) {
    size_t standing = 0;
    for (size_t i = 0; i < trial->entry_count; i++) {
        standing += kb_entry_stands(&trial->entries[i]);
    }
    return THOROUGH_SECONDS / (double)standing;
}

/* Where calls are timed afterwards, those make the series. */
static int64_t series_length(const kb_trial *trial) {
    if (kb_stage_bytes(&trial->stage) > MOST_DOUBLED_BYTES || (trial->pool->timed && !trial->thorough)) {
        return 1;
    }
    const double afforded = (trial->sampled ? SAMPLED_SERIES_WORK : SERIES_WORK) / work_of(trial);
    return trial->thorough ? MOST_CALLS : (int64_t)fmin(afforded, MOST_CALLS);
}

static cJSON *series_request(const kb_checker *self, const kb_entry *entry, bool judged) {
    const kb_trial *trial = self->trial;
    cJSON *request = kb_call_request(self, entry);
    if (series_length(trial) > 1) {
        kb_json_add_whole(request, "calls", series_length(trial));
        /* The series on other values is the one that shows a replay, so it gets the most. */
        cJSON_AddNumberToObject(request, "seconds",
                                trial->thorough
                                    ? thorough_seconds(trial) * patience_with(entry) * (judged ? 0.1 : 0.8)
                                    : SERIES_SECONDS);
    }
    return request;
}

static uint64_t hash_staged_outputs(kb_trial *trial) {
    for (int i = 0; i < trial->stage.count; i++) {
        if (trial->data.outputs[i]) {
            kb_stage_read(&trial->stage, i, trial->data.outputs[i]);
        }
    }
    return kb_dataset_hash_outputs(&trial->data);
}

static bool mismatches(const kb_entry *entry) {
    return entry->result.status == KB_STATUS_FAIL && entry->result.failure.kind == KB_FAILURE_MISMATCH;
}

/* The variant is prepared and first called on other values. A case's own inputs have no others. */
static void call_in_sequence(kb_checker *self, kb_entry *entry, const kb_repeater *repeater) {
    kb_trial *trial = self->trial;
    if (repeater->count) {
        stage_variables(trial, repeater->sets[0].dense);
    }
    if (!kb_trial_prepare(trial, entry)) {
        return;
    }
    int64_t calls = kb_call_unjudged(self, entry, series_request(self, entry, false));
    if (!kb_entry_stands(entry)) {
        return;
    }
    const uint64_t earlier = calls > 1 && repeater->count ? hash_staged_outputs(trial) : 0;
    for (int i = 0; i < 2 && kb_entry_stands(entry); i++) {
        cJSON *request = i ? series_request(self, entry, true) : kb_call_request(self, entry);
        if (!i && series_length(trial) > 1) {
            cJSON_AddTrueToObject(request, "keep");
        }
        stage_variables(trial, trial->data.inputs);
        calls += kb_call_and_judge(self, entry, request);
    }
    if (mismatches(entry)) {
        char *when = kb_format(
            "after an earlier call on the same buffers, in call %" PRId64 " since `prepare`", calls);
        kb_qualify_failure(entry, when, "repeat");
        free(when);
        if (earlier == kb_dataset_hash_outputs(&trial->data)) {
            kb_extend_failure(entry, "it replays the output of an earlier call, on other values");
        }
    }
}

/* The entry's slot is left as it was. */
static int64_t prepare_second_caller(kb_trial *trial, kb_entry *entry, const kb_stage *second) {
    const kb_stage own = trial->stage;
    const int64_t own_slot = entry->slot;
    trial->stage = *second;
    entry->slot = -1;
    trial->second_caller = true;
    kb_trial_prepare(trial, entry);
    trial->second_caller = false;
    trial->stage = own;
    const int64_t slot = entry->slot;
    /* Only a variant that declined still has its worker. */
    entry->slot = slot >= 0 || entry->result.status == KB_STATUS_SKIP ? own_slot : -1;
    return slot;
}

static void call_overlapped(kb_checker *self, kb_entry *entry, const kb_stage *second) {
    kb_trial *trial = self->trial;
    const int64_t own_slot = entry->slot, beside = prepare_second_caller(trial, entry, second);
    if (beside >= 0) {
        stage_variables(trial, trial->data.inputs);
        cJSON *request = kb_call_request(self, entry);
        kb_json_add_whole(request, "beside", beside);
        kb_json_add_whole(request, "calls", trial->thorough ? MANY_OVERLAPS : FEW_OVERLAPS);
        cJSON_AddNumberToObject(request, "seconds",
                                THOROUGH_SECONDS *
                                    fmax(0.02, trial->thorough ? 0.2 * patience_with(entry) : 0));
        kb_call_and_judge(self, entry, request);
    }
    if (beside >= 0 && entry->slot >= 0) {
        entry->slot = beside;
        entry->slot = kb_trial_release(trial, entry) ? own_slot : -1;
    }
    kb_qualify_failure(entry, "while another thread calls it with a state and tensors of its own",
                       KB_OVERLAPPED);
    kb_extend_failure(entry,
                      "the two may share static memory; if that is meant, set the variant's not_reentrant");
}

static void repeat_calls(kb_checker *self, kb_entry *entry) {
    const kb_repeater *repeater = self->pass->context;
    const kb_trial *trial = self->trial;
    call_in_sequence(self, entry, repeater);
    /* A second caller's pool of threads might outlive it, and get in the way of timing. */
    if (kb_entry_stands(entry) && repeater->second.arena && !entry->offer->not_reentrant &&
        !entry->offer->device && !(trial->pool->timed && trial->threads > 1) && !kb_interrupted()) {
        call_overlapped(self, entry, &repeater->second);
        entry->overlapped = true;
    }
}

void kb_check_repeat(kb_checker *self, kb_repeater *repeater) {
    kb_run_pass(self, &(kb_pass){KB_CHECK_REPEAT, KB_ALIGNED, repeat_calls, repeater});
}

/* A NaN outlasts a multiplication by 0, so a workspace that ordinary values leave harmless can keep one. */
static void call_after_special_values(kb_checker *self, kb_entry *entry) {
    const kb_repeater *repeater = self->pass->context;
    kb_trial *trial = self->trial;
    kb_trial_prepare(trial, entry);
    for (size_t i = 0; i < repeater->count && kb_entry_stands(entry); i++) {
        stage_variables(trial, repeater->sets[i].dense);
        kb_call_unjudged(self, entry, kb_call_request(self, entry));
    }
    if (kb_entry_stands(entry)) {
        stage_variables(trial, trial->data.inputs);
        kb_call_and_judge(self, entry, kb_call_request(self, entry));
    }
    kb_qualify_failure(entry, "after a call on special values under the same `prepare`",
                       "after special values");
}

void kb_check_recovery(kb_checker *self, kb_repeater *repeater) {
    kb_run_pass(self, &(kb_pass){KB_CHECK_REPEAT, KB_ALIGNED, call_after_special_values, repeater});
}
