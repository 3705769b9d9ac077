#include "run/gate.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/signals.h"
#include "check/checks.h"
#include "family/guard.h"
#include "measure/duel.h"
#include "measure/turn.h"
#include "report/accept.h"
#include "report/output.h"
#include "report/progress.h"
#include "run/campaign.h"
#include "run/sides.h"

/* What the variants of one slow case share, so that a gate's length doesn't grow with the host's ISAs. */
static const double CASE_SECONDS = 45;

typedef struct gate {
    kb_plan *plan;
    kb_cases cases;
    kb_accept_list accepted;
    kb_pool pool;
    kb_sides sides;
    kb_lineup lineup;
    kb_rule rule;
    kb_comparison comparison;
    bool bad_inputs; /* some case's files can't be used */
} gate;

static kb_entry *entry_of(const kb_trial *trial, const kb_offer *offer) {
    for (size_t i = 0; i < trial->entry_count; i++) {
        if (trial->entries[i].offer == offer) {
            return &trial->entries[i];
        }
    }
    return NULL;
}

/* Enters both sides, and returns a duel for each name. One of a duel's sides may be NULL. */
static size_t match_up(const gate *self, kb_trial *trial, kb_duel **duels) {
    kb_lineup_enter(&self->lineup, trial);
    /* The two sides' best may differ, and each is then raced if the other side has it. */
    for (size_t i = 0; i < trial->entry_count; i++) {
        const kb_offer *other = kb_counterpart(&self->sides, trial->entries[i].offer);
        if (other && !other->unusable && !entry_of(trial, other)) {
            kb_trial_enter(trial, other);
        }
    }
    size_t count = 0;
    for (size_t i = 0; i < trial->entry_count; i++) {
        kb_entry *entry = &trial->entries[i],
                 *other = entry_of(trial, kb_counterpart(&self->sides, entry->offer));
        if (entry->offer->provider == self->sides.before) {
            KB_APPEND(*duels, count, (kb_duel){.sides = {entry, other}});
        } else if (!other) {
            KB_APPEND(*duels, count, (kb_duel){.sides = {NULL, entry}});
        }
    }
    return count;
}

static bool passes(const kb_entry *entry) {
    return entry && kb_entry_stands(entry);
}

static bool both_pass(const kb_duel *duel) {
    return passes(duel->sides[0]) && passes(duel->sides[1]);
}

/* The error rate is shared out before the first race. Some of these may yet fail their checks. Each shard
 * gets an equal part of the rate for its own comparisons, so the intervals of all shards hold together. */
static size_t count_comparisons(gate *self) {
    size_t total = 0;
    for (size_t index = 0; index < self->cases.count && !kb_interrupted(); index++) {
        kb_trial trial;
        kb_duel *duels = NULL;
        kb_trial_open(&trial, &self->pool, &self->plan->settings, &self->cases.items[index], index);
        for (size_t i = match_up(self, &trial, &duels); i-- > 0;) {
            total += both_pass(&duels[i]);
        }
        free(duels);
        kb_trial_close(&trial);
    }
    return total ? total : 1;
}

static char *why_no_result(const char *side, const kb_entry *entry) {
    if (!entry) {
        return kb_format("the %s side has no such variant that can run here", side);
    }
    const kb_result *result = &entry->result;
    if (result->status == KB_STATUS_FAIL) {
        return kb_format("the %s side fails its checks: %s", side, result->failure.message);
    }
    return kb_format("the %s side has no result: %s", side, result->reason);
}

static void add_line(kb_strings *list, const kb_result *about, const char *text) {
    KB_APPEND(list->items, list->count, kb_format("%s on %s: %s", about->variant, about->case_id, text));
}

/* What no verdict shows: the new side's warnings, and either side's errors. */
static void record_remarks(gate *self, const kb_duel *duel) {
    for (int side = 0; side < 2; side++) {
        const kb_result *result = duel->sides[side] ? &duel->sides[side]->result : NULL;
        if (result && result->status == KB_STATUS_ERROR) {
            char *why = why_no_result(side ? "new" : "old", duel->sides[side]);
            add_line(&self->comparison.errors, result, why);
            free(why);
        }
        for (size_t i = 0; side && result && i < result->warnings.count; i++) {
            char *warning = kb_format("%s on the new side: %s", result->variant, result->warnings.items[i]);
            kb_strings_add_once(&self->comparison.warnings, warning);
            free(warning);
        }
    }
}

static void record(gate *self, const kb_duel *duel) {
    const kb_entry *before = duel->sides[0], *after = duel->sides[1];
    const kb_result *about = after ? &after->result : &before->result;
    kb_change change = kb_change_new(about->case_id, about->name, about->variant, KB_VERDICT_UNSURE);
    change.case_index = about->case_index;
    record_remarks(self, duel);
    if (after && about->status == KB_STATUS_FAIL) {
        kb_change_break(&change, &about->failure);
    } else if (both_pass(duel)) {
        change.old_ns = duel->ns[0];
        change.new_ns = duel->ns[1];
        change.pairs = duel->pairs;
        change.seconds = duel->seconds;
        kb_change_decide(&change, &duel->decision);
    } else if (passes(before) || passes(after)) {
        change.verdict = passes(before) ? KB_VERDICT_MISSING : KB_VERDICT_ADDED;
        change.note = passes(before) ? why_no_result("new", after) : why_no_result("old", before);
    } else {
        if (before && before->result.status == KB_STATUS_FAIL) {
            add_line(&self->comparison.notes, about,
                     "it fails on the old side, and doesn't run on the new one");
        }
        kb_change_free(&change);
        return;
    }
    KB_APPEND(self->comparison.changes, self->comparison.change_count, change);
}

static void race_all(const gate *self, kb_trial *trial, kb_duel *duels, size_t count) {
    bool begun = false;
    double seconds_left = CASE_SECONDS;
    for (size_t i = 0; i < count && !kb_interrupted(); i++) {
        if (!begun && both_pass(&duels[i])) {
            /* If this fails, no entry passes any more. */
            kb_timing_begin(trial);
            begun = true;
        }
        if (both_pass(&duels[i])) {
            /* More than an even share, since most races end well within theirs. */
            duels[i].allowance = seconds_left * 2 / (double)(count - i + 1);
            kb_duel_run(trial, &duels[i], self->rule);
            seconds_left -= duels[i].seconds;
        }
    }
    if (begun) {
        kb_timing_end(trial);
    }
}

/* Its variants get no verdicts, so nothing else would show that the case guards nothing. */
static void note_unraced(gate *self, const kb_trial *trial) {
    for (size_t i = 0; i < trial->entry_count; i++) {
        if (trial->entries[i].result.status != KB_STATUS_SKIP) {
            return;
        }
    }
    kb_strings *notes = &self->comparison.notes;
    KB_APPEND(notes->items, notes->count, kb_format("no variant of either side runs %s", trial->id));
}

static void compare_case(gate *self, size_t index, kb_progress *progress) {
    kb_trial trial;
    kb_duel *duels = NULL;
    kb_error unused;
    kb_trial_open(&trial, &self->pool, &self->plan->settings, &self->cases.items[index],
                  kb_shard_place(&self->plan->shard, index));
    kb_progress_show(progress, trial.id);
    const size_t count = match_up(self, &trial, &duels);
    kb_check_trial(&trial, &unused);
    self->bad_inputs = self->bad_inputs || trial.bad_inputs;
    race_all(self, &trial, duels, count);
    /* A case that was cut short has no verdict. */
    if (!kb_interrupted()) {
        kb_conclude_trial(self->plan, &self->lineup, &trial);
        for (size_t i = 0; i < count; i++) {
            record(self, &duels[i]);
        }
        note_unraced(self, &trial);
    }
    free(duels);
    kb_trial_close(&trial);
}

/* A variant that is gone gets a `missing` verdict where it used to run. This covers all other ones. */
static void note_vanished(gate *self) {
    kb_strings *notes = &self->comparison.notes;
    for (size_t i = 0; i < self->sides.before->offer_count; i++) {
        const kb_offer *offer = &self->sides.before->offers[i];
        if (!kb_counterpart(&self->sides, offer)) {
            KB_APPEND(notes->items, notes->count,
                      kb_format("variant %s of %s is gone from the new side", offer->name, offer->family));
        }
    }
}

static void note_skipped_checks(gate *self) {
    kb_strings *notes = &self->comparison.notes;
    for (int i = 0; i < KB_CHECK_COUNT; i++) {
        if (self->plan->settings.skipped[i]) {
            KB_APPEND(notes->items, notes->count, kb_format("the %s check was skipped", kb_check_names[i]));
        }
    }
}

static void describe(gate *self, kb_comparison *comparison) {
    comparison->machine = kb_plan_machine(self->plan, &self->pool, self->sides.after);
    comparison->build = kb_build_json();
    comparison->options = kb_plan_options(self->plan);
    kb_sides_describe(&self->sides, &self->pool, comparison);
    comparison->shard = kb_lineup_shard_json(&self->lineup, &self->plan->shard);
    if (comparison->shard) {
        cJSON_AddNumberToObject(comparison->shard, "corrected_for", (double)self->rule.comparisons);
        cJSON_AddItemToObject(comparison->shard, "accept", kb_accept_json(&self->accepted));
    }
}

static void save_checkpoint(gate *self) {
    if (kb_checkpoint_due(&self->plan->outputs)) {
        kb_comparison own = kb_comparison_empty(self->plan->threshold_percent, self->plan->strict);
        describe(self, &own);
        kb_comparison so_far = own;
        so_far.complete = false;
        so_far.errors = self->comparison.errors;
        so_far.warnings = self->comparison.warnings;
        so_far.changes = self->comparison.changes;
        so_far.change_count = self->comparison.change_count;
        /* Its notes on unused entries would be premature. */
        so_far.notes = (kb_strings){0};
        kb_accept_apply(&self->accepted, &so_far);
        kb_strings_free(&so_far.notes);
        so_far.notes = self->comparison.notes;
        kb_checkpoint_save(&(kb_documents){.comparisons = &so_far, .comparison_count = 1},
                           &self->plan->outputs);
        kb_comparison_free(&own);
    }
}

static void compare_cases(gate *self) {
    const size_t own = count_comparisons(self);
    self->rule = (kb_rule){self->plan->threshold_percent / 100, own * kb_shards_in_use(&self->plan->shard)};
    const double race_cost = 0.5 * (double)own / fmax(1, (double)self->cases.count);
    double total = 0;
    for (size_t i = 0; i < self->cases.count; i++) {
        total += 2 * kb_check_cost(&self->cases.items[i]) + race_cost;
    }
    kb_progress progress = kb_progress_start(self->cases.count, total);
    for (size_t i = 0; i < self->cases.count && !kb_interrupted(); i++) {
        compare_case(self, i, &progress);
        kb_progress_advance(&progress, 2 * kb_check_cost(&self->cases.items[i]) + race_cost);
        save_checkpoint(self);
    }
    kb_progress_end(&progress);
}

static kb_exit finish(gate *self, kb_error *error) {
    kb_comparison *comparison = &self->comparison;
    comparison->complete = !kb_interrupted();
    comparison->stop_reason = kb_family_fault() ? kb_copy(kb_family_fault()->message) : NULL;
    note_vanished(self);
    note_skipped_checks(self);
    describe(self, comparison);
    kb_accept_apply(&self->accepted, comparison);
    /* With nothing compared, the audit gives the reason. */
    if (self->bad_inputs) {
        comparison->usage_error = kb_copy("a case's files can't be used; the comparison's errors say why");
    } else if (comparison->complete && kb_comparison_exit(comparison, error) != KB_EXIT_FAILED &&
               !kb_lineup_audit(&self->lineup, &self->plan->shard, error)) {
        comparison->usage_error = kb_copy(error->message);
    }
    const kb_exit exit = kb_outputs_gate(comparison, self->plan->format, &self->plan->outputs, error);
    return kb_interrupted() ? (kb_exit)(KB_EXIT_SIGNAL + kb_interrupted()) : exit;
}

static bool read_inputs(gate *self, kb_error *error) {
    kb_plan *plan = self->plan;
    if (!plan->old_side) {
        return KB_FAIL(error, KB_EXIT_USAGE,
                       "ab needs --old PATH: a kbench binary, a plugin or a CBLAS library");
    }
    kb_accept_list spent = {0};
    const bool loaded = kb_accept_load_all("--accept", &plan->accepts, &self->accepted, error) &&
                        kb_accept_load_all("--spent", &plan->spent, &spent, error);
    kb_accept_subtract(&self->accepted, &spent);
    kb_accept_free(&spent);
    return loaded && kb_plan_cases(plan, &self->cases, error) &&
           kb_outputs_try_for(KB_COMPARISONS, plan->format, &plan->outputs, error);
}

static bool load_sides(gate *self, kb_error *error) {
    kb_signals_catch();
    if (!kb_pool_open(&self->pool, self->plan->worker, true, error) ||
        !kb_sides_load(&self->sides, self->plan, &self->pool, error)) {
        return false;
    }
    self->lineup.unshrunk = self->sides.before;
    kb_lineup_add(&self->lineup, self->sides.before);
    kb_lineup_add(&self->lineup, self->sides.after);
    kb_lineup_note_left_out(&self->lineup, self->sides.before);
    kb_lineup_note_left_out(&self->lineup, self->sides.after);
    return kb_lineup_validate_patterns(&self->lineup, &self->pool, error);
}

kb_exit kb_gate(kb_plan *plan, kb_error *error) {
    gate self = {.plan = plan,
                 .pool.arena.fd = -1,
                 .lineup.patterns = &plan->variants,
                 .comparison = kb_comparison_empty(plan->threshold_percent, plan->strict)};
    const bool ready = read_inputs(&self, error) && load_sides(&self, error);
    if (ready) {
        compare_cases(&self);
    }
    const kb_exit exit = ready ? finish(&self, error) : error->exit;
    kb_comparison_free(&self.comparison);
    kb_lineup_free(&self.lineup);
    kb_pool_close(&self.pool);
    kb_accept_free(&self.accepted);
    kb_cases_free(&self.cases);
    return exit;
}
