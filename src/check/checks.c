#include "check/checks.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/signals.h"
#include "check/judge.h"
#include "check/overdue.h"
#include "check/repeat.h"
#include "family/calls.h"
#include "tensor/npy.h"

/* Misaligned comes first of the bounds: its margins show how far a stray write reaches. */
static const kb_pass ordinary_passes[] = {
    {.check = KB_CHECK_RANDOM, .position = KB_ALIGNED}, {.check = KB_CHECK_BOUNDS, .position = KB_MISALIGNED},
    {.check = KB_CHECK_BOUNDS, .position = KB_AT_END},  {.check = KB_CHECK_BOUNDS, .position = KB_AT_START},
    {.check = KB_CHECK_STATE, .position = KB_ALIGNED},
};

enum {
    ALWAYS_SAMPLED = 32
};

static const double SMALL_WORK = 4e6;

static bool any_stands(const kb_trial *trial) {
    for (size_t i = 0; i < trial->entry_count; i++) {
        if (kb_entry_stands(&trial->entries[i])) {
            return !kb_interrupted();
        }
    }
    return false;
}

/* False if the family has no such round. */
static bool generate(kb_checker *self, kb_fill kind, int round, int draw) {
    self->trial->inputs_staged = self->solved = false;
    return any_stands(self->trial) && kb_dataset_generate(&self->trial->data, kind, round, draw);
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

/* A pass says little where any value passes. False if that is so of every element. */
static bool warn_of_unbounded_elements(kb_trial *trial) {
    int64_t total = 0;
    const int64_t unbounded = kb_dataset_count_unbounded(&trial->data, &total);
    char *warning =
        kb_format("these inputs may overflow or have no defined result, so any value passes in %" PRId64
                  " of %" PRId64 " output elements",
                  unbounded, total);
    for (size_t i = 0; i < trial->entry_count && unbounded; i++) {
        if (kb_entry_stands(&trial->entries[i])) {
            kb_strings_add_once(&trial->entries[i].result.warnings, warning);
        }
    }
    free(warning);
    return !unbounded || unbounded < total;
}

/* On the case's own inputs, or else on generated ones. False if they leave every element without a bound. */
static bool check_ordinary_inputs(kb_checker *self) {
    kb_trial *trial = self->trial;
    const bool generated = self->stand_in || !kb_dataset_has_given_inputs(&trial->data);
    /* Other values come first, so that the reference then stays at hand. */
    kb_repeater repeater = {0};
    if (generated && !kb_is_skipped(trial, KB_CHECK_REPEAT) && generate(self, KB_FILL_RANDOM, 0, 1)) {
        kb_repeater_keep(&repeater, trial);
        kb_repeater_stage_second_caller(&repeater, trial);
    }
    kb_error error;
    bool readable = true, bounded = true;
    if (self->stand_in) {
        generate(self, KB_FILL_RANDOM, 0, 0);
    } else {
        readable = kb_dataset_fill_ordinary(&trial->data, &error);
    }
    if (readable && any_stands(trial)) {
        kb_solve(self);
    }
    if (readable && !self->stand_in) {
        kb_dump_case(&self->dumper);
        bounded = warn_of_unbounded_elements(trial);
    }
    for (int i = 0; i < trial->stage.count && readable && !self->stand_in && !kb_interrupted(); i++) {
        readable = !trial->problem->expect[i] || check_expect_file(trial, i, &error);
    }
    if (!readable) {
        trial->bad_inputs = true;
        kb_trial_abandon(trial, error.message);
    }
    for (size_t i = 0; i < KB_COUNT(ordinary_passes); i++) {
        kb_run_pass(self, &ordinary_passes[i]);
    }
    kb_check_repeat(self, &repeater);
    kb_repeater_free(&repeater);
    return bounded;
}

static void check_exact_inputs(kb_checker *self) {
    for (int round = 0;
         !kb_is_skipped(self->trial, KB_CHECK_EXACT) && generate(self, KB_FILL_EXACT, round, 0); round++) {
        kb_solve(self);
        kb_run_pass(self, &(kb_pass){.check = KB_CHECK_EXACT, .position = KB_ALIGNED});
    }
}

static void check_special_inputs(kb_checker *self) {
    kb_trial *trial = self->trial;
    kb_repeater repeater = {0};
    for (int round = 0; !kb_is_skipped(trial, KB_CHECK_SPECIAL) && generate(self, KB_FILL_SPECIAL, round, 0);
         round++) {
        kb_solve(self);
        kb_run_pass(self, &(kb_pass){.check = KB_CHECK_SPECIAL, .position = KB_ALIGNED});
        if (!kb_is_skipped(trial, KB_CHECK_REPEAT)) {
            kb_repeater_keep(&repeater, trial);
        }
    }
    if (repeater.count && generate(self, KB_FILL_RANDOM, 0, 0)) {
        kb_check_recovery(self, &repeater);
    }
    kb_repeater_free(&repeater);
}

/* Against both guards, so that a kernel which follows a bad index before it refuses is caught too. */
static void check_invalid_inputs(kb_checker *self) {
    for (int round = 0;
         !kb_is_skipped(self->trial, KB_CHECK_BOUNDS) && generate(self, KB_FILL_INVALID, round, 0); round++) {
        kb_run_pass(self, &(kb_pass){.check = KB_CHECK_BOUNDS, .position = KB_AT_END});
        kb_run_pass(self, &(kb_pass){.check = KB_CHECK_BOUNDS, .position = KB_AT_START});
    }
}

static void check_unusual_inputs(kb_checker *self) {
    check_exact_inputs(self);
    check_special_inputs(self);
    check_invalid_inputs(self);
}

/* Against a guard page, and on exact inputs if there are any, since only those show one term in millions. */
static void check_once(kb_checker *self) {
    const bool exact = !kb_is_skipped(self->trial, KB_CHECK_EXACT) && generate(self, KB_FILL_EXACT, 0, 0);
    if (exact || (!kb_is_skipped(self->trial, KB_CHECK_BOUNDS) && generate(self, KB_FILL_RANDOM, 0, 0))) {
        kb_solve(self);
        kb_run_pass(self,
                    &(kb_pass){.check = exact ? KB_CHECK_EXACT : KB_CHECK_BOUNDS, .position = KB_AT_END});
    }
}

/* The user's values get a loose bound, under which a narrow type or a lost term can pass. */
static void check_stand_ins(kb_checker *self) {
    kb_trial *trial = self->trial;
    uint64_t *hashes = kb_alloc(trial->entry_count, sizeof *hashes);
    for (size_t i = 0; i < trial->entry_count; i++) {
        hashes[i] = trial->entries[i].output_hash;
        trial->entries[i].output_hash = 0;
    }
    self->stand_in = true;
    check_ordinary_inputs(self);
    check_unusual_inputs(self);
    for (size_t i = 0; i < trial->entry_count; i++) {
        trial->entries[i].output_hash = hashes[i];
    }
    free(hashes);
}

/* A variant may support so few of a sweep's cases that a sample would miss them. */
static void sample_first_cases(kb_trial *trial) {
    for (size_t i = 0; i < trial->entry_count; i++) {
        const kb_offer *offer = trial->entries[i].offer;
        for (size_t at = 0; at < offer->provider->offer_count && kb_entry_stands(&trial->entries[i]); at++) {
            kb_offer *own = &offer->provider->offers[at];
            trial->sampled = (own == offer && own->cases_checked++ < ALWAYS_SAMPLED) || trial->sampled;
        }
    }
}

bool kb_check_trial(kb_trial *trial, kb_error *error) {
    static const char *const unbounded = "no output element has a bound, so any result would pass: the "
                                         "inputs may overflow or have no defined result";
    if (!any_stands(trial) || !kb_trial_allocate(trial)) {
        return true;
    }
    /* Larger cases have references that use every CPU. */
    const kb_work work = kb_family_work(trial->problem->family, trial->problem->values);
    kb_pool_share_cpu(trial->pool, trial->threads == 1 && work.operations + work.bytes < SMALL_WORK);
    sample_first_cases(trial);
    trial->checking = true;
    kb_checker self = {.trial = trial, .dumper = {.trial = trial, .error = error}};
    const bool once = trial->problem->once, given = kb_dataset_has_given_inputs(&trial->data);
    const bool bounded = once || check_ordinary_inputs(&self);
    (once ? check_once : given ? check_stand_ins : check_unusual_inputs)(&self);
    trial->checking = false;
    kb_pool_share_cpu(trial->pool, false);
    if (given && !bounded) {
        trial->bad_inputs = true;
        kb_trial_abandon(trial, unbounded);
    }
    for (size_t i = 0; i < trial->entry_count; i++) {
        kb_entry *entry = &trial->entries[i];
        if (entry->overdue) {
            kb_retry_overdue(trial, entry);
            trial->inputs_staged = false;
        }
        if (kb_entry_stands(entry) && !(entry->called && bounded)) {
            kb_entry_skip(entry,
                          bounded ? "--skip-check leaves no check that applies to this case" : unbounded);
        }
        entry->timeable = entry->timeable || kb_entry_stands(entry);
    }
    return !self.dumper.failed;
}
