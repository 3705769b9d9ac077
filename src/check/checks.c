#include "check/checks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/signals.h"
#include "check/dump.h"
#include "check/judge.h"
#include "check/stray.h"
#include "family/calls.h"
#include "tensor/npy.h"

/* One way of calling a variant. */
typedef struct pass {
    kb_check check;
    kb_position position;
    const char *circumstance; /* added to a failure's message, or NULL */
} pass;

/* Misaligned comes first of the bounds: its margins show how far a stray write reaches. */
static const pass ordinary_passes[] = {
    {KB_CHECK_RANDOM, KB_ALIGNED, NULL},
    {KB_CHECK_BOUNDS, KB_MISALIGNED, NULL},
    {KB_CHECK_BOUNDS, KB_AT_END, NULL},
    {KB_CHECK_BOUNDS, KB_AT_START, NULL},
    {KB_CHECK_STATE, KB_ALIGNED, "with junk in the whole of every vector register"},
    {KB_CHECK_REPEAT, KB_ALIGNED, "after an earlier call on the same buffers"},
};

/* Large and finite like KB_JUNK, but not it: a sum that starts from a register's junk ends as that junk, and
 * would pass for an element that was never written. */
static const uint32_t OLD_OUTPUT = 0x59595959;

static const double SMALL_WORK = 4e6;

typedef struct checker {
    kb_trial *trial;
    kb_dumper dumper;
    const pass *pass;
} checker;

static bool is_skipped(const kb_trial *trial, kb_check check) {
    return trial->settings->skipped[check];
}

/* Only `bounds` and `special` use poison, so that a kernel which fails just those can still be timed. */
static kb_placement placement_for(const pass *how, const kb_offer *offer) {
    const bool bounds = how->check == KB_CHECK_BOUNDS;
    return (kb_placement){.position = how->position,
                          .alignment = offer->alignment,
                          .overread = offer->overread,
                          .gap_pattern = bounds ? KB_POISON : KB_JUNK,
                          .output_pattern =
                              bounds || how->check == KB_CHECK_SPECIAL ? KB_POISON : OLD_OUTPUT};
}

static void keep_worst(kb_accuracy *all, kb_accuracy one) {
    *all = (kb_accuracy){true, fmax(all->max_abs, one.max_abs), fmax(all->max_ulp, one.max_ulp),
                         fmax(all->bound_used, one.bound_used), all->mismatches + one.mismatches};
}

static kb_finding mismatch_finding(const checker *self, const kb_tensor *tensor,
                                   const kb_judgement *judgement) {
    const char *circumstance = self->pass->circumstance;
    return (kb_finding){
        .kind = KB_FAILURE_MISMATCH,
        .message = kb_format("%s%s%s", circumstance ? circumstance : "", circumstance ? ", " : "",
                             judgement->message),
        .symptom = kb_format("%s in %s%s%s", judgement->symptom, tensor->name, circumstance ? ", " : "",
                             circumstance ? self->trial->check : ""),
        .where = kb_copy(judgement->where),
    };
}

static void judge_output(checker *self, kb_entry *entry, int index) {
    kb_trial *trial = self->trial;
    const kb_tensor *tensor = &trial->stage.tensors[index];
    const bool ordinary = kb_dataset_is_ordinary(&trial->data);
    const kb_standard standard = {.expected = &trial->data.expected[index],
                                  .finite_is_enough = ordinary && is_skipped(trial, KB_CHECK_RANDOM),
                                  .verdict_only = self->pass->check != KB_CHECK_RANDOM,
                                  .prefill =
                                      tensor->access == KB_WRITE ? trial->stage.placement.output_pattern : 0};
    kb_stage_read(&trial->stage, index, trial->data.outputs[index]);
    kb_judgement judgement = kb_judge(tensor, trial->data.outputs[index], standard);
    if (self->pass->check == KB_CHECK_RANDOM) {
        keep_worst(&entry->result.accuracy, judgement.accuracy);
    } else {
        entry->result.accuracy.mismatches += judgement.accuracy.mismatches;
    }
    if (judgement.message) {
        kb_trial_fail(trial, entry, mismatch_finding(self, tensor, &judgement));
    }
    kb_judgement_free(&judgement);
}

static void judge_outputs(checker *self, kb_entry *entry) {
    const kb_stage *stage = &self->trial->stage;
    for (int i = 0; i < stage->count; i++) {
        if (!(stage->tensors[i].access & KB_WRITE)) {
            continue;
        }
        const kb_damage damage =
            self->pass->check == KB_CHECK_BOUNDS ? kb_stage_damage(stage, i) : (kb_damage){0};
        if (damage.bytes) {
            kb_trial_fail(self->trial, entry, kb_diagnose_damage(stage, i, damage));
        }
        if (self->trial->data.kind != KB_FILL_INVALID) {
            judge_output(self, entry, i);
        }
    }
}

static void judge_state(kb_trial *trial, kb_entry *entry, const cJSON *answer) {
    if (kb_json_flag(answer, "dirty_upper")) {
        kb_strings_add_once(
            &entry->result.warnings,
            "vzeroupper is missing: it returns with dirty upper vector state, which slows later SSE code");
    }
    kb_strings changed = {0};
    kb_json_read_strings(answer, "changed", &changed);
    if (changed.count) {
        const char *check = trial->check;
        char *list = kb_strings_join(&changed, ", ");
        trial->check = kb_check_names[KB_CHECK_STATE];
        kb_trial_fail(trial, entry,
                      (kb_finding){.kind = KB_FAILURE_STATE,
                                   .message = kb_format("the call changed %s", list),
                                   .symptom = kb_format("%.*s", (int)strcspn(list, "(,"), list)});
        trial->check = check;
        free(list);
    }
    kb_strings_free(&changed);
}

/* The caller frees the answer. */
static cJSON *call(const checker *self, kb_entry *entry) {
    cJSON *request = kb_trial_request(entry, "call");
    cJSON_AddBoolToObject(request, "hostile", self->pass->check == KB_CHECK_STATE);
    const double start = kb_now_seconds();
    cJSON *answer = kb_trial_ask(self->trial, entry, request, self->trial->timeout);
    entry->called = true;
    entry->call_seconds = kb_now_seconds() - start;
    return answer;
}

static void compare_bits(const kb_trial *trial, kb_entry *entry) {
    const uint64_t hash = kb_dataset_hash_outputs(&trial->data);
    if (entry->output_hash && entry->output_hash != hash) {
        kb_strings_add_once(&entry->result.warnings,
                            "results vary: the same inputs gave other bits, within the error bound");
    }
    entry->output_hash = hash;
}

static void call_and_judge(checker *self, kb_entry *entry) {
    kb_trial *trial = self->trial;
    const kb_check check = self->pass->check;
    cJSON *answer = call(self, entry);
    const bool returned = answer != NULL;
    if (returned) {
        judge_outputs(self, entry);
    }
    if (returned && kb_entry_stands(entry)) {
        entry->timeable = entry->timeable || check == KB_CHECK_RANDOM;
        if ((check == KB_CHECK_RANDOM || check == KB_CHECK_REPEAT) && !is_skipped(trial, KB_CHECK_REPEAT)) {
            compare_bits(trial, entry);
        }
        /* Any input may reach the path that changes the state. */
        if (!is_skipped(trial, KB_CHECK_STATE)) {
            judge_state(trial, entry, answer);
        }
        kb_judge_stray(trial, entry, answer);
    }
    if (returned && kb_dataset_is_ordinary(&trial->data) && !entry->result.dump) {
        kb_dump_outputs(&self->dumper, entry);
    } else if (entry->result.status == KB_STATUS_FAIL) {
        kb_dump_failure(&self->dumper, entry, returned && trial->data.kind != KB_FILL_INVALID);
    }
    cJSON_Delete(answer);
}

static void restage_variables(const kb_trial *trial) {
    for (int i = 0; i < trial->stage.count; i++) {
        if (!trial->stage.tensors[i].constant) {
            kb_stage_write(&trial->stage, i, trial->data.inputs[i]);
        }
    }
}

/* The variant is prepared and first called on other values, so the reference at hand still applies to the
 * calls that follow. Given inputs allow no other values. */
static void check_repeat(checker *self, kb_entry *entry) {
    kb_trial *trial = self->trial;
    if (trial->data.kind == KB_FILL_RANDOM) {
        kb_dataset_generate(&trial->data, KB_FILL_RANDOM, 0, 1);
        restage_variables(trial);
        kb_dataset_generate(&trial->data, KB_FILL_RANDOM, 0, 0);
        trial->inputs_staged = false;
    }
    if (kb_trial_prepare(trial, entry)) {
        cJSON_Delete(call(self, entry));
    }
    for (int i = 0; i < 2 && kb_entry_stands(entry); i++) {
        restage_variables(trial);
        call_and_judge(self, entry);
    }
}

static bool any_stands(const kb_trial *trial) {
    for (size_t i = 0; i < trial->entry_count; i++) {
        if (kb_entry_stands(&trial->entries[i])) {
            return !kb_interrupted();
        }
    }
    return false;
}

static void run_pass(checker *self, const pass *how) {
    kb_trial *trial = self->trial;
    self->pass = how;
    trial->check = kb_check_names[how->check];
    for (size_t i = 0; i < trial->entry_count && !is_skipped(trial, how->check) && !kb_interrupted(); i++) {
        kb_entry *entry = &trial->entries[i];
        if (!kb_entry_stands(entry)) {
            continue;
        }
        kb_trial_stage(trial, placement_for(how, entry->offer));
        if (how->check == KB_CHECK_REPEAT) {
            check_repeat(self, entry);
        } else if (kb_trial_prepare(trial, entry)) {
            call_and_judge(self, entry);
        }
        kb_trial_release(trial, entry);
    }
    self->pass = NULL;
}

static void solve(kb_trial *trial) {
    /* A worker's spinning threads would hold the reference up. */
    if (trial->threads > 1) {
        kb_pool_rest(trial->pool);
    }
    trial->inputs_staged = false;
    kb_dataset_solve(&trial->data);
}

/* Outputs from elsewhere are judged like a variant's. If they are wrong, the case itself is in doubt. */
static bool check_expect_file(kb_trial *trial, int index, kb_error *error) {
    const char *path = trial->problem->expect[index];
    const kb_tensor *tensor = &trial->stage.tensors[index];
    if (!kb_npy_read(path, tensor, trial->data.outputs[index], error)) {
        return false;
    }
    kb_judgement judgement =
        kb_judge(tensor, trial->data.outputs[index], (kb_standard){.expected = &trial->data.expected[index]});
    trial->check = "expect";
    for (size_t i = 0; i < trial->entry_count && judgement.message; i++) {
        kb_trial_fail(
            trial, &trial->entries[i],
            (kb_finding){.kind = KB_FAILURE_MISMATCH,
                         .message = kb_format("%s disagrees with the reference: %s", path, judgement.message),
                         .symptom = kb_format("expect %s", path)});
    }
    kb_judgement_free(&judgement);
    return true;
}

/* A pass says little where any value passes. */
static void warn_of_unbounded_elements(kb_trial *trial) {
    char *warning = kb_dataset_describe_unbounded(&trial->data);
    for (size_t i = 0; i < trial->entry_count && warning; i++) {
        if (kb_entry_stands(&trial->entries[i])) {
            kb_strings_add_once(&trial->entries[i].result.warnings, warning);
        }
    }
    free(warning);
}

static void check_ordinary_inputs(checker *self) {
    kb_trial *trial = self->trial;
    kb_error error;
    bool readable = kb_dataset_fill_ordinary(&trial->data, &error);
    if (readable) {
        solve(trial);
        kb_dump_case(&self->dumper);
        warn_of_unbounded_elements(trial);
    }
    for (int i = 0; i < trial->stage.count && readable && !kb_interrupted(); i++) {
        readable = !trial->problem->expect[i] || check_expect_file(trial, i, &error);
    }
    if (!readable) {
        trial->bad_inputs = true;
        kb_trial_abandon(trial, error.message);
    }
    for (size_t i = 0; i < KB_COUNT(ordinary_passes); i++) {
        run_pass(self, &ordinary_passes[i]);
    }
}

static void check_generated_inputs(checker *self, kb_check check, kb_fill kind) {
    kb_trial *trial = self->trial;
    if (is_skipped(trial, check) || kb_dataset_has_given_inputs(&trial->data)) {
        return;
    }
    for (int round = 0; any_stands(trial) && kb_dataset_generate(&trial->data, kind, round, 0); round++) {
        solve(trial);
        run_pass(self, &(pass){check, KB_ALIGNED, NULL});
    }
}

/* Against both guards, so that a kernel which follows a bad index before it refuses is caught too. */
static void check_invalid_inputs(checker *self) {
    kb_trial *trial = self->trial;
    if (is_skipped(trial, KB_CHECK_BOUNDS) || kb_dataset_has_given_inputs(&trial->data)) {
        return;
    }
    for (int round = 0; any_stands(trial) && kb_dataset_generate(&trial->data, KB_FILL_INVALID, round, 0);
         round++) {
        trial->inputs_staged = false;
        run_pass(self, &(pass){KB_CHECK_BOUNDS, KB_AT_END, NULL});
        run_pass(self, &(pass){KB_CHECK_BOUNDS, KB_AT_START, NULL});
    }
}

bool kb_check_trial(kb_trial *trial, kb_error *error) {
    if (!any_stands(trial) || !kb_trial_allocate(trial)) {
        return true;
    }
    /* Larger cases have references that use every CPU. */
    const kb_work work = kb_family_work(trial->problem->family, trial->problem->values);
    kb_pool_share_cpu(trial->pool, trial->threads == 1 && work.operations + work.bytes < SMALL_WORK);
    checker self = {.trial = trial, .dumper = {.trial = trial, .error = error}};
    check_ordinary_inputs(&self);
    check_generated_inputs(&self, KB_CHECK_EXACT, KB_FILL_EXACT);
    check_generated_inputs(&self, KB_CHECK_SPECIAL, KB_FILL_SPECIAL);
    check_invalid_inputs(&self);
    kb_pool_share_cpu(trial->pool, false);
    for (size_t i = 0; i < trial->entry_count; i++) {
        kb_entry *entry = &trial->entries[i];
        if (kb_entry_stands(entry) && !entry->called) {
            kb_entry_skip(entry, "--skip-check leaves no check that applies to this case");
        }
        entry->timeable = entry->timeable || kb_entry_stands(entry);
    }
    return !self.dumper.failed;
}
