#include "check/pass.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/signals.h"
#include "check/judge.h"
#include "check/sources.h"
#include "check/stray.h"

/* Large and finite like KB_JUNK, but not it: a sum that starts from a register's junk ends as that junk, and
 * would pass for an element that was never written. */
static const uint32_t OLD_OUTPUT = 0x59595959;

enum {
    LAST_CALLS = 4
};

/* Only `bounds` and `special` use poison, so that a kernel which fails just those can still be timed. */
kb_placement kb_pass_placement(const kb_pass *how, const kb_offer *offer) {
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

static void replace(char **text, char *longer) {
    free(*text);
    *text = longer;
}

void kb_solve(kb_checker *self) {
    /* A worker's spinning threads would hold the reference up. */
    if (self->trial->threads > 1) {
        kb_pool_rest(self->trial->pool);
    }
    kb_dataset_solve(&self->trial->data);
    self->solved = true;
}

static void fail_mismatch(kb_trial *trial, kb_entry *entry, int index, const kb_judgement *judgement) {
    const bool first = kb_entry_stands(entry);
    kb_trial_fail(
        trial, entry,
        (kb_finding){.kind = KB_FAILURE_MISMATCH,
                     .message = kb_copy(judgement->message),
                     .symptom = kb_format("%s in %s", judgement->symptom, trial->stage.tensors[index].name),
                     .where = kb_copy(judgement->where)});
    char *sources =
        first && trial->names_inputs ? kb_name_sources(&trial->data, index, judgement->first) : NULL;
    if (sources) {
        kb_extend_failure(entry, sources);
    }
    free(sources);
}

static void judge_output(kb_checker *self, kb_entry *entry, int index) {
    kb_trial *trial = self->trial;
    const kb_tensor *tensor = &trial->stage.tensors[index];
    const bool ordinary = kb_dataset_is_ordinary(&trial->data);
    const bool measured = self->pass->check == KB_CHECK_RANDOM && !self->stand_in;
    const kb_standard standard = {.expected = &trial->data.expected[index],
                                  .finite_is_enough = ordinary && kb_is_skipped(trial, KB_CHECK_RANDOM),
                                  .verdict_only = !measured,
                                  .prefill =
                                      tensor->access == KB_WRITE ? trial->stage.placement.output_pattern : 0};
    kb_judgement judgement = kb_judge(tensor, trial->data.outputs[index], standard);
    if (measured) {
        keep_worst(&entry->result.accuracy, judgement.accuracy);
    } else {
        entry->result.accuracy.mismatches += judgement.accuracy.mismatches;
    }
    if (judgement.message) {
        fail_mismatch(trial, entry, index, &judgement);
    }
    kb_judgement_free(&judgement);
}

static void compare_bits(kb_entry *entry, uint64_t hash) {
    if (entry->output_hash && entry->output_hash != hash) {
        kb_strings_add_once(&entry->result.warnings,
                            "results vary: the same inputs gave other bits, within the error bound");
    }
    entry->output_hash = hash;
}

static void judge_outputs(kb_checker *self, kb_entry *entry, bool same_bits) {
    kb_trial *trial = self->trial;
    const kb_check check = self->pass->check;
    for (int i = 0; i < trial->stage.count; i++) {
        const bool written = trial->stage.tensors[i].access & KB_WRITE;
        const kb_damage damage =
            written && check == KB_CHECK_BOUNDS ? kb_stage_damage(&trial->stage, i) : (kb_damage){0};
        if (damage.bytes) {
            kb_trial_fail(trial, entry, kb_diagnose_damage(&trial->stage, i, damage));
        }
        if (written) {
            kb_stage_read(&trial->stage, i, trial->data.outputs[i]);
        }
    }
    if (trial->data.kind == KB_FILL_INVALID) {
        return;
    }
    const bool hashed = kb_dataset_is_ordinary(&trial->data) && !kb_is_skipped(trial, KB_CHECK_REPEAT);
    const uint64_t hash = hashed ? kb_dataset_hash_outputs(&trial->data) : 0;
    /* These bits have passed before. */
    if (hashed && hash == entry->output_hash) {
        return;
    }
    if (!self->solved) {
        kb_solve(self);
    }
    for (int i = 0; i < trial->stage.count && !kb_interrupted(); i++) {
        if (trial->data.outputs[i]) {
            judge_output(self, entry, i);
        }
    }
    if (hashed && kb_entry_stands(entry) && same_bits) {
        compare_bits(entry, hash);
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

cJSON *kb_call_request(const kb_checker *self, const kb_entry *entry) {
    cJSON *request = kb_trial_request(entry, "call");
    /* Flush-to-zero would change what a user's subnormal inputs give. Their stand-ins get it. */
    cJSON_AddBoolToObject(request, "hostile",
                          self->pass->check == KB_CHECK_STATE && self->trial->data.kind != KB_FILL_GIVEN);
    return request;
}

/* The caller frees the answer. */
static cJSON *call(const kb_checker *self, kb_entry *entry, cJSON *request) {
    /* Several calls stop once their `seconds` are up, but the last ones have to end. */
    const bool several = kb_json_get(request, "seconds");
    const double timeout =
        (several ? LAST_CALLS : 1) * self->trial->timeout + kb_json_number(request, "seconds", 0);
    const double start = kb_now_seconds();
    cJSON *answer = kb_trial_ask(self->trial, entry, request, timeout);
    entry->called = true;
    entry->call_seconds = several ? entry->call_seconds : kb_now_seconds() - start;
    return answer;
}

static int64_t count_calls(cJSON *answer) {
    const int64_t calls = kb_json_whole(answer, "calls", 1);
    cJSON_Delete(answer);
    return calls;
}

int64_t kb_call_unjudged(const kb_checker *self, kb_entry *entry, cJSON *request) {
    cJSON *answer = call(self, entry, request);
    if (!kb_is_skipped(self->trial, KB_CHECK_STATE)) {
        judge_state(self->trial, entry, answer);
    }
    return count_calls(answer);
}

int64_t kb_call_and_judge(kb_checker *self, kb_entry *entry, cJSON *request) {
    kb_trial *trial = self->trial;
    const kb_check check = self->pass->check;
    /* At other addresses, in other modes or beside another caller, a kernel may rightly round otherwise. */
    const bool same_bits =
        check == KB_CHECK_RANDOM || (check == KB_CHECK_REPEAT && !kb_json_get(request, "beside"));
    cJSON *answer = call(self, entry, request);
    const bool returned = answer != NULL;
    if (returned) {
        judge_outputs(self, entry, same_bits);
    }
    if (returned && kb_entry_stands(entry)) {
        entry->timeable = entry->timeable || check == KB_CHECK_RANDOM;
        /* Any input may reach the path that changes the state. */
        if (!kb_is_skipped(trial, KB_CHECK_STATE)) {
            judge_state(trial, entry, answer);
        }
        kb_judge_stray(trial, entry, answer);
    }
    if (returned && kb_dataset_is_ordinary(&trial->data) && !entry->result.dump) {
        kb_dump_outputs(&self->dumper, entry);
    } else if (entry->result.status == KB_STATUS_FAIL) {
        kb_dump_failure(&self->dumper, entry, returned && trial->data.kind != KB_FILL_INVALID);
    }
    return count_calls(answer);
}

void kb_qualify_failure(kb_entry *entry, const char *circumstance, const char *sort) {
    kb_failure *failure = &entry->result.failure;
    if (failure->message && circumstance) {
        replace(&failure->message, kb_format("%s, %s", circumstance, failure->message));
    }
    if (failure->signature && sort) {
        replace(&failure->signature, kb_format("%s, %s", failure->signature, sort));
    }
}

void kb_extend_failure(kb_entry *entry, const char *remark) {
    char **message = &entry->result.failure.message;
    if (*message) {
        replace(message, kb_format("%s; %s", *message, remark));
    }
}

/* So that a kernel which loses a NaN in every case doesn't hide its wrong answers on ordinary values. */
static void name_circumstances(const kb_checker *self, kb_entry *entry) {
    if (self->pass->check == KB_CHECK_SPECIAL) {
        kb_qualify_failure(entry, NULL, "on special values");
    } else if (self->pass->check == KB_CHECK_STATE && entry->result.failure.kind == KB_FAILURE_MISMATCH) {
        kb_qualify_failure(entry, "with junk in the whole of every vector register", "state");
    }
    if (self->stand_in && entry->result.status == KB_STATUS_FAIL) {
        kb_qualify_failure(entry, "on generated inputs", NULL);
        entry->timeable = entry->timeable && self->pass->check != KB_CHECK_RANDOM;
    }
}

void kb_run_pass(kb_checker *self, const kb_pass *how) {
    kb_trial *trial = self->trial;
    self->pass = how;
    trial->check = kb_check_names[how->check];
    for (size_t i = 0; i < trial->entry_count && !kb_is_skipped(trial, how->check) && !kb_interrupted();
         i++) {
        kb_entry *entry = &trial->entries[i];
        if (!kb_entry_stands(entry)) {
            continue;
        }
        kb_trial_stage(trial, kb_pass_placement(how, entry->offer));
        if (how->drive) {
            how->drive(self, entry);
        } else if (kb_trial_prepare(trial, entry)) {
            kb_call_and_judge(self, entry, kb_call_request(self, entry));
        }
        kb_trial_release(trial, entry);
        name_circumstances(self, entry);
    }
    self->pass = NULL;
}
