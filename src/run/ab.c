/* A whole run of `ab`. */
#include <math.h>
#include <stdlib.h>

#include "analysis/accept.h"
#include "base/memory.h"
#include "base/system.h"
#include "base/units.h"
#include "check/checks.h"
#include "family/process.h"
#include "model/coverage.h"
#include "run/ab_case.h"
#include "run/output.h"
#include "run/progress.h"

/* Without --time, in seconds: a comparison's first round, and the most that it gets in all. */
static const double FIRST_SECONDS = 0.75, MOST_SECONDS = 45;
/* When the gate stops giving time to those that don't seem slower: this, or a second for each comparison. */
static const double GATE_SECONDS = 56;

typedef struct gate {
    kb_plan *plan;
    kb_cases cases;
    kb_accept_list accepted;
    kb_pool pool;
    kb_limit_probe limit_probe;
    kb_selection selection;
    kb_rule rule;
    kb_ab_case *ab_cases; /* of the cases that have been checked and timed once */
    size_t ab_case_count;
    double deadline;
    time_t date;
} gate;

static void open_ab_case(gate *self, size_t index, kb_ab_case *ab_case) {
    *ab_case = (kb_ab_case){0};
    kb_case_run_open(&ab_case->case_run, &self->pool, &self->plan->settings, &self->cases.items[index],
                     kb_shard_place(&self->plan->shard, index));
    kb_ab_case_enter(ab_case, &self->selection);
}

/* The error rate is shared out before any timing. Some of these may yet fail their checks. Each shard
 * gets an equal part of the rate for its own comparisons, so the intervals of all shards hold together. */
static size_t count_comparisons(gate *self) {
    size_t total = 0;
    for (size_t index = 0; index < self->cases.count && !kb_interrupted(); index++) {
        kb_ab_case ab_case;
        open_ab_case(self, index, &ab_case);
        for (size_t i = 0; i < ab_case.count; i++) {
            total += kb_ab_test_both_pass(&ab_case.ab_tests[i]);
        }
        kb_ab_case_close(&ab_case);
    }
    return total ? total : 1;
}

/* What an A/B test may have taken by the end of this round. */
static double allowance(const gate *self, const kb_ab_test *ab_test, double seconds) {
    const bool exempt = ab_test->pair_count == 0 || kb_ab_test_is_suspect(ab_test, self->rule);
    return exempt ? seconds : fmin(seconds, ab_test->seconds + self->deadline - kb_now_seconds());
}

static void time_ab_case(gate *self, kb_ab_case *ab_case, double seconds) {
    kb_fixture *fixture = &ab_case->fixture;
    for (size_t i = 0; i < ab_case->count && !kb_interrupted(); i++) {
        kb_ab_test *ab_test = &ab_case->ab_tests[i];
        if (!kb_ab_test_can_use(ab_test, allowance(self, ab_test, seconds))) {
            continue;
        }
        /* A side that fails may have trampled the tensors. If the fixture can't open, no variant run passes
         * any more.
         */
        if ((!fixture->open && !kb_fixture_open(fixture)) ||
            !kb_ab_test_run(ab_test, fixture, &self->limit_probe, self->rule,
                            allowance(self, ab_test, seconds))) {
            kb_fixture_close(fixture);
        }
    }
    kb_fixture_close(fixture);
    if (!kb_interrupted()) {
        kb_conclude_case(self->plan, &self->selection, &ab_case->case_run);
    }
}

/* A variant that is gone gets a `missing` verdict where it used to run. This covers all other ones. */
static void note_vanished(const gate *self, kb_strings *notes) {
    for (size_t p = KB_OLD; p < self->pool.provider_count; p += KB_SIDES) {
        for (size_t i = 0; i < self->pool.providers[p]->variant_count; i++) {
            const kb_variant_info *variant = &self->pool.providers[p]->variants[i];
            if (!kb_counterpart(variant)) {
                KB_APPEND(
                    notes->items, notes->count,
                    kb_format("variant %s of %s is gone from the new side", variant->name, variant->family));
            }
        }
    }
}

static void note_skipped_checks(const gate *self, kb_strings *notes) {
    for (int i = 0; i < KB_CHECK_COUNT; i++) {
        if (self->plan->settings.skipped[i]) {
            KB_APPEND(notes->items, notes->count, kb_format("the %s check was skipped", kb_check_names[i]));
        }
    }
}

/* As things stand. */
static kb_comparison make_comparison(gate *self) {
    kb_comparison comparison = kb_comparison_empty(self->plan->threshold_percent, self->plan->strict);
    comparison.stop_reason = kb_family_fault() ? kb_copy(kb_family_fault()->message) : NULL;
    comparison.machine = kb_plan_machine(self->plan, &self->pool, self->pool.providers[KB_NEW]);
    comparison.date = kb_copy(kb_show_date(self->date).text);
    comparison.build = kb_build_json();
    comparison.options = kb_plan_options(self->plan);
    for (size_t i = 0; i < self->ab_case_count; i++) {
        kb_ab_case_record(&self->ab_cases[i], &comparison);
    }
    kb_sides_describe(self->plan, &self->pool, &comparison);
    kb_strings_add_all(&comparison.notes, &self->plan->notes);
    note_vanished(self, &comparison.notes);
    note_skipped_checks(self, &comparison.notes);
    kb_narrowing_sentences(comparison.options, &comparison.notes);
    comparison.shard = kb_selection_shard_json(&self->selection, &self->plan->shard);
    if (comparison.shard) {
        cJSON_AddNumberToObject(comparison.shard, "corrected_for", (double)self->rule.comparisons);
        cJSON_AddItemToObject(comparison.shard, "accept", kb_accept_json(&self->accepted));
    }
    kb_accept_apply(&self->accepted, &comparison);
    return comparison;
}

static void save_checkpoint(gate *self) {
    if (kb_checkpoint_due(&self->plan->outputs)) {
        kb_comparison so_far = make_comparison(self);
        so_far.complete = false;
        kb_checkpoint_save(&self->plan->outputs,
                           &(kb_documents){.comparisons = &so_far, .comparison_count = 1});
        kb_comparison_free(&so_far);
    }
}

static void check_and_time(gate *self, double seconds, kb_progress *progress) {
    kb_ab_case *ab_case = &self->ab_cases[self->ab_case_count];
    kb_error unused;
    open_ab_case(self, self->ab_case_count, ab_case);
    kb_progress_show(progress, ab_case->case_run.id);
    kb_check_case(&ab_case->case_run, &unused);
    kb_fixture_init(&ab_case->fixture, &ab_case->case_run);
    time_ab_case(self, ab_case, seconds);
    /* A case that was cut short has no verdict. */
    if (kb_interrupted()) {
        kb_ab_case_close(ab_case);
    } else {
        self->ab_case_count++;
        save_checkpoint(self);
    }
}

/* The time goes where the doubt is. Coming back later also gives a busy spell time to pass. */
static void settle_unsure(gate *self, kb_progress *progress) {
    for (int doublings = 1; ldexp(FIRST_SECONDS, doublings - 1) < MOST_SECONDS; doublings++) {
        for (size_t i = 0; i < self->ab_case_count && !kb_interrupted(); i++) {
            kb_progress_show(progress, self->ab_cases[i].case_run.id);
            time_ab_case(self, &self->ab_cases[i], fmin(ldexp(FIRST_SECONDS, doublings), MOST_SECONDS));
            save_checkpoint(self);
        }
    }
}

static void compare_cases(gate *self, double started) {
    const size_t own = count_comparisons(self);
    const double time = self->plan->settings.time,
                 timing_cost = 0.5 * (double)own / fmax(1, (double)self->cases.count);
    self->rule = (kb_rule){self->plan->threshold_percent / 100, own * kb_shards_in_use(&self->plan->shard)};
    self->deadline = started + fmax(GATE_SECONDS, (double)own);
    self->ab_cases = kb_alloc(self->cases.count, sizeof *self->ab_cases);
    double total = 0;
    for (size_t i = 0; i < self->cases.count; i++) {
        total += 2 * kb_check_cost(&self->cases.items[i]) + timing_cost;
    }
    kb_progress progress = kb_progress_start(self->cases.count + (time == 0), total);
    for (size_t i = 0; i < self->cases.count && !kb_interrupted(); i++) {
        check_and_time(self, time > 0 ? time : FIRST_SECONDS, &progress);
        kb_progress_advance(&progress, 2 * kb_check_cost(&self->cases.items[i]) + timing_cost);
    }
    if (time == 0) {
        settle_unsure(self, &progress);
    }
    kb_progress_end(&progress);
    for (size_t i = 0; i < self->ab_case_count; i++) {
        for (size_t ab_test = 0; ab_test < self->ab_cases[i].count; ab_test++) {
            kb_ab_test_close(&self->ab_cases[i].ab_tests[ab_test], self->rule);
        }
    }
}

static kb_exit finish(gate *self, kb_error *error) {
    kb_comparison comparison = make_comparison(self);
    comparison.complete = !kb_interrupted();
    bool bad_inputs = false;
    for (size_t i = 0; i < self->ab_case_count; i++) {
        bad_inputs = bad_inputs || self->ab_cases[i].case_run.bad_inputs;
    }
    /* With nothing compared, the audit gives the reason. */
    if (bad_inputs) {
        comparison.usage_error = kb_copy("a case's files can't be used; the comparison's errors say why");
    } else if (comparison.complete && kb_comparison_exit(&comparison, error) != KB_EXIT_FAILED &&
               !kb_selection_audit(&self->selection, &self->plan->shard, error)) {
        comparison.usage_error = kb_copy(error->message);
    }
    const kb_exit exit = kb_outputs_gate(&self->plan->outputs, &comparison, error);
    kb_comparison_free(&comparison);
    return kb_interrupted() ? (kb_exit)(KB_EXIT_SIGNAL + kb_interrupted()) : exit;
}

static bool read_inputs(gate *self, kb_error *error) {
    kb_plan *plan = self->plan;
    const size_t old_count = plan->sides[KB_OLD].paths.count, new_count = plan->sides[KB_NEW].paths.count;
    if (old_count == 0) {
        return KB_FAIL(error, KB_EXIT_USAGE,
                       "ab needs --old PATH: a kbench binary, a plugin or a CBLAS library");
    }
    if (old_count != (new_count ? new_count : 1)) {
        return KB_FAIL(error, KB_EXIT_USAGE, "each --old needs a --new of its own");
    }
    kb_accept_list spent = {0};
    const bool loaded = kb_accept_load_all("--accept", &plan->accepts, &self->accepted, error) &&
                        kb_accept_load_all("--spent", &plan->spent, &spent, error);
    kb_accept_subtract(&self->accepted, &spent);
    kb_accept_free(&spent);
    return loaded && kb_plan_cases(plan, &self->cases, error) &&
           kb_outputs_try(&plan->outputs, KB_COMPARISONS, error);
}

static bool load_sides(gate *self, kb_error *error) {
    kb_signals_catch();
    if (!kb_pool_open(&self->pool, self->plan->worker, true, error) ||
        !kb_sides_load(self->plan, &self->pool, error)) {
        return false;
    }
    for (size_t i = 0; i < self->pool.provider_count; i++) {
        kb_selection_add(&self->selection, self->pool.providers[i]);
        kb_selection_note_left_out(&self->selection, self->pool.providers[i]);
    }
    return kb_selection_validate_patterns(&self->selection, &self->pool, error);
}

kb_exit kb_run_ab(kb_plan *plan, kb_error *error) {
    gate self = {
        .plan = plan, .date = time(NULL), .pool.arena.fd = -1, .selection.patterns = &plan->variants};
    const double started = kb_now_seconds();
    const bool ready = read_inputs(&self, error) && load_sides(&self, error);
    if (ready) {
        kb_limit_probe_open(&self.limit_probe, plan->worker);
        compare_cases(&self, started);
    }
    const kb_exit exit = ready ? finish(&self, error) : error->exit;
    for (size_t i = 0; i < self.ab_case_count; i++) {
        kb_ab_case_close(&self.ab_cases[i]);
    }
    free(self.ab_cases);
    kb_limit_probe_close(&self.limit_probe);
    kb_selection_free(&self.selection);
    kb_pool_close(&self.pool);
    kb_accept_free(&self.accepted);
    kb_cases_free(&self.cases);
    return exit;
}
