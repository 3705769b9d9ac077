#include "measure/verify.h"

#include "base/clock.h"
#include "base/signals.h"
#include "check/judge.h"

static const double SHARE_OF_TIME = 0.05;

bool kb_verifies(const kb_bench *bench, const kb_entry *entry) {
    const bool *skipped = bench->trial->settings->skipped;
    return kb_entry_stands(entry) && !skipped[KB_CHECK_RANDOM] && !skipped[KB_CHECK_REPEAT];
}

bool kb_picks_for_judging(kb_bench *bench) {
    return bench->judging_seconds < SHARE_OF_TIME * bench->sampled_seconds &&
           kb_random_one_in(&bench->secret, 2);
}

uint64_t kb_fetch_outputs(kb_bench *bench) {
    const kb_dataset *data = &bench->trial->data;
    const double start = kb_now_seconds();
    for (int i = 0; i < data->stage->count; i++) {
        if (data->outputs[i]) {
            kb_stage_read(data->stage, i, data->outputs[i]);
        }
    }
    const uint64_t hash = kb_dataset_hash_outputs(data);
    bench->judging_seconds += kb_now_seconds() - start;
    return hash;
}

static void judge_output(kb_trial *trial, kb_entry *entry, int index, const char *circumstance) {
    const kb_tensor *tensor = &trial->stage.tensors[index];
    const kb_standard standard = {.expected = &trial->data.expected[index],
                                  .verdict_only = true,
                                  .prefill = tensor->access == KB_WRITE ? KB_JUNK : 0};
    kb_judgement judgement = kb_judge(tensor, trial->data.outputs[index], standard);
    if (judgement.message) {
        entry->result.accuracy.mismatches += judgement.accuracy.mismatches;
        entry->timeable = false;
        kb_trial_fail(trial, entry,
                      (kb_finding){.kind = KB_FAILURE_MISMATCH,
                                   .message = kb_format("%s, %s", circumstance, judgement.message),
                                   .symptom = kb_format("%s in %s, %s", judgement.symptom, tensor->name,
                                                        circumstance)});
    }
    kb_judgement_free(&judgement);
}

bool kb_verify_outputs(kb_bench *bench, kb_entry *entry, int values) {
    kb_trial *trial = bench->trial;
    const double start = kb_now_seconds();
    kb_bench_solve(bench, values);
    for (int i = 0; i < trial->stage.count && entry->timeable && !kb_interrupted(); i++) {
        if (trial->data.outputs[i]) {
            judge_output(trial, entry, i,
                         values == KB_ORDINARY_VALUES ? "in a timed call" : "in a timed call on new values");
        }
    }
    bench->judging_seconds += kb_now_seconds() - start;
    return entry->timeable && !kb_interrupted();
}
