#include "measure/recheck.h"

#include <omp.h>

#include "base/signals.h"
#include "check/judge.h"
#include "check/stray.h"

/* Undoes what timing changed. The tensors stay where the prepared variants expect them. */
static bool restage(kb_trial *trial) {
    const kb_stage *stage = &trial->stage;
    bool rotated = false;
    for (int i = 0; i < stage->count; i++) {
        rotated = rotated || stage->windows[i].refresh_sets > 1;
    }
    kb_error error;
    if (rotated && !kb_dataset_fill_ordinary(&trial->data, &error)) {
        kb_trial_abandon(trial, error.message);
        return false;
    }
    for (int i = 0; i < stage->count; i++) {
        if (stage->tensors[i].access & KB_WRITE || stage->windows[i].refresh_sets) {
            kb_stage_write(stage, i, trial->data.inputs[i]);
        }
    }
    return true;
}

/* On every CPU, and then as kb_timing_begin left things. */
static void solve(kb_trial *trial) {
    const kb_host *host = &trial->pool->host;
    kb_pool_rest(trial->pool);
    kb_cpus_confine(0, (kb_cpu_list){host->cpus, host->cpu_count});
    kb_dataset_solve(&trial->data);
    omp_pause_resource_all(omp_pause_soft);
    kb_cpus_confine(0, kb_pool_cpus(trial->pool, trial->threads));
}

static bool is_right(kb_trial *trial, kb_entry *entry, int index) {
    const kb_tensor *tensor = &trial->stage.tensors[index];
    const kb_standard standard = {.expected = &trial->data.expected[index],
                                  .prefill =
                                      tensor->access == KB_WRITE ? trial->stage.placement.output_pattern : 0};
    kb_judgement judgement = kb_judge(tensor, trial->data.outputs[index], standard);
    const bool right = judgement.message == NULL;
    if (!right) {
        entry->result.accuracy.mismatches += judgement.accuracy.mismatches;
        kb_trial_fail(
            trial, entry,
            (kb_finding){.kind = KB_FAILURE_MISMATCH,
                         .message = kb_format("after the timed calls, %s", judgement.message),
                         .symptom = kb_format("%s in %s, after timing", judgement.symptom, tensor->name)});
    }
    kb_judgement_free(&judgement);
    return right;
}

static bool outputs_are_right(kb_trial *trial, kb_entry *entry) {
    for (int i = 0; i < trial->stage.count; i++) {
        if (trial->data.outputs[i]) {
            kb_stage_read(&trial->stage, i, trial->data.outputs[i]);
        }
    }
    /* These bits have passed before, so most variants need no second reference. */
    if (kb_dataset_hash_outputs(&trial->data) == entry->output_hash) {
        return true;
    }
    solve(trial);
    for (int i = 0; i < trial->stage.count; i++) {
        if (kb_interrupted() || (trial->data.outputs[i] && !is_right(trial, entry, i))) {
            return false;
        }
    }
    return true;
}

bool kb_recheck(kb_trial *trial, kb_entry *entry) {
    if (!kb_entry_stands(entry) || trial->settings->skipped[KB_CHECK_RANDOM] ||
        trial->settings->skipped[KB_CHECK_REPEAT]) {
        return true;
    }
    if (!restage(trial)) {
        return false;
    }
    cJSON *answer = kb_trial_ask(trial, entry, kb_trial_request(entry, "call"), trial->timeout);
    entry->timeable = answer && outputs_are_right(trial, entry) && kb_judge_stray(trial, entry, answer);
    cJSON_Delete(answer);
    return entry->timeable;
}
