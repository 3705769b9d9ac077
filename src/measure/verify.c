#include "measure/verify.h"

#include "base/system.h"
#include "check/judge.h"

static const double SHARE_OF_TIME = 0.05;

bool kb_verifies(const kb_fixture *fixture, const kb_variant_run *run) {
    const bool *skipped = fixture->case_run->settings->skipped;
    return kb_run_passes(run) && !skipped[KB_CHECK_RANDOM] && !skipped[KB_CHECK_REPEAT];
}

bool kb_picks_for_judging(kb_fixture *fixture) {
    return fixture->judging_seconds < SHARE_OF_TIME * fixture->sampled_seconds &&
           kb_random_one_in(&fixture->secret, 2);
}

uint64_t kb_fetch_outputs(kb_fixture *fixture) {
    const kb_dataset *data = &fixture->case_run->data;
    const double start = kb_now_seconds();
    for (int i = 0; i < data->placement->count; i++) {
        if (data->outputs[i]) {
            kb_placement_read(data->placement, i, data->outputs[i]);
        }
    }
    const uint64_t hash = kb_dataset_hash_outputs(data);
    fixture->judging_seconds += kb_now_seconds() - start;
    return hash;
}

static void judge_output(kb_case_run *case_run, kb_variant_run *run, int index, const char *circumstance) {
    const kb_tensor *tensor = &case_run->placement.tensors[index];
    const kb_standard standard = {.expected = &case_run->data.expected[index],
                                  .verdict_only = true,
                                  .prefill = tensor->access == KB_WRITE ? KB_JUNK : 0};
    kb_judgement judgement = kb_judge(tensor, case_run->data.outputs[index], standard);
    if (judgement.message) {
        run->result.accuracy.mismatches += judgement.accuracy.mismatches;
        run->timeable = false;
        kb_case_run_fail(case_run, run,
                         (kb_finding){.kind = KB_FAILURE_MISMATCH,
                                      .message = kb_format("%s, %s", circumstance, judgement.message),
                                      .symptom = kb_format("%s in %s, %s", judgement.symptom, tensor->name,
                                                           circumstance)});
    }
    kb_judgement_free(&judgement);
}

bool kb_verify_outputs(kb_fixture *fixture, kb_variant_run *run, int values) {
    kb_case_run *case_run = fixture->case_run;
    const double start = kb_now_seconds();
    kb_fixture_solve(fixture, values);
    for (int i = 0; i < case_run->placement.count && run->timeable && !kb_interrupted(); i++) {
        if (case_run->data.outputs[i]) {
            judge_output(case_run, run, i,
                         values == KB_ORDINARY_VALUES ? "in a timed call" : "in a timed call on new values");
        }
    }
    fixture->judging_seconds += kb_now_seconds() - start;
    return run->timeable && !kb_interrupted();
}
