#include "measure/contender.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "measure/verify.h"

enum {
    /* Trials on new values, while it seems slower on them: in one go, and in all. */
    LEAST_TRIALS_AT_ONCE = 3,
    LEAST_TRIALS = 9,
    SLICES_OF_TRIALS = 8, /* short ones go on for this long */
};

void kb_contender_free(kb_contender *self) {
    kb_samples_free(&self->samples);
    free(self->prepare_ns.items);
    free(self->unseen_ns.items);
}

/* The first calls fault the workspace in and start the threads, and may do work that `prepare` left to them.
 * How many there are is random, so that no call is always an untimed one. */
static bool start_afresh(kb_contender *self, kb_bench *bench) {
    kb_entry *entry = self->entry;
    const kb_turn first = {
        .laps = 1, .calls_per_lap = self->pace.untimed_calls ? kb_random_between(&bench->secret, 2, 4) : 1};
    kb_turn_result result;
    entry->timeable = kb_trial_prepare(bench->trial, entry);
    if (!entry->timeable || !kb_take_turn(bench, entry, first, NULL, &result) ||
        (self->pace.call_ns == 0 && !kb_find_pace(bench, entry, result.call_ns, &self->pace))) {
        return false;
    }
    /* Cold caches explain this much, and new threads may wait for each other until the scheduler's next
     * ticks. */
    const double allowed_ns = bench->trial->threads > 1 || entry->offer->device ? 12e6 : 0.1e6;
    const double put_off_ns =
        (result.call_ns - 2 * self->pace.call_ns) * (double)first.calls_per_lap - allowed_ns;
    self->started_ns = entry->prepare_ns + fmax(0, put_off_ns);
    if (self->started_ns > 0 || self->prepare_ns.count > 0) {
        KB_APPEND(self->prepare_ns.items, self->prepare_ns.count, fmax(1, self->started_ns));
    }
    return true;
}

bool kb_contender_start(kb_contender *self, kb_bench *bench) {
    kb_entry *entry = self->entry;
    if (entry->slot >= 0 && self->kept_in) {
        cJSON *answer =
            kb_trial_ask(bench->trial, entry, kb_trial_request(entry, "resume"), bench->trial->timeout);
        entry->timeable = answer != NULL;
        cJSON_Delete(answer);
    }
    self->kept_in = 0;
    return entry->timeable && (entry->slot >= 0 || start_afresh(self, bench));
}

/* A library's `prepare` may keep things in static memory, unless a second caller has shown otherwise. */
void kb_contender_suspend(kb_contender *self, kb_bench *bench) {
    kb_trial *trial = bench->trial;
    const kb_offer *offer = self->entry->offer;
    const bool independent =
        !offer->provider->library || self->entry->prepare_ns == 0 || self->entry->overlapped;
    if (independent && !offer->device && !self->has_own_threads) {
        self->kept_in = kb_pool_worker_id(offer->provider, trial->threads);
    } else {
        kb_trial_release(trial, self->entry);
    }
}

void kb_contender_wake(kb_contender *self, const kb_bench *bench) {
    if (self->kept_in &&
        self->kept_in != kb_pool_worker_id(self->entry->offer->provider, bench->trial->threads)) {
        self->entry->slot = -1;
    }
}

bool kb_contender_sample(kb_contender *self, kb_bench *bench, kb_turn turn) {
    kb_entry *entry = self->entry;
    const bool verifies = kb_verifies(bench, entry);
    kb_turn_result result;
    /* Without an untimed call, resetting the outputs would change what is in cache. */
    const bool can_reset = turn.untimed_calls || bench->trial->problem->cold;
    turn.judged = verifies && (turn.judged || kb_picks_for_judging(bench));
    if (turn.judged && can_reset) {
        kb_bench_reset_outputs(bench);
    }
    if (!kb_take_turn(bench, entry, turn, &self->samples, &result)) {
        return false;
    }
    self->has_own_threads = result.threads > bench->trial->threads;
    /* The pace may have been found in a bad moment. One slice may be far off too, so it moves by steps. */
    const kb_slice *slice = &self->samples.slices[self->samples.count - 1];
    self->pace.call_ns =
        fmax(self->pace.call_ns / 2, fmin(self->pace.call_ns, slice->most_ns / slice->calls));
    /* Bits that have passed before need no reference. */
    return !(turn.judged || (verifies && result.spoilt)) || kb_fetch_outputs(bench) == entry->output_hash ||
           kb_verify_outputs(bench, entry, kb_bench_values_in_place(bench));
}

/* The ordinary values rotate as they do in a slice. */
static bool time_one_call(const kb_contender *self, kb_bench *bench, int values, bool judged, double *ns) {
    const kb_turn turn = {.laps = 1,
                          .calls_per_lap = 1,
                          .as_placed = values != KB_ORDINARY_VALUES || !bench->rotates,
                          .judged = judged};
    kb_turn_result result = {0};
    kb_bench_place(bench, values);
    const bool made = kb_take_turn(bench, self->entry, turn, NULL, &result);
    *ns = result.call_ns;
    return made;
}

/* Outputs that it has given before, on other values, are always judged. */
static bool time_and_judge(kb_contender *self, kb_bench *bench, int values, bool must_judge, double *ns) {
    const bool verifies = kb_verifies(bench, self->entry);
    if (!time_one_call(self, bench, values, verifies, ns)) {
        return false;
    }
    const uint64_t previous = self->last_hash;
    self->last_hash = verifies ? kb_fetch_outputs(bench) : 0;
    const bool repeats = self->last_hash == previous || self->last_hash == self->entry->output_hash;
    return !verifies || !(must_judge || repeats || kb_picks_for_judging(bench)) ||
           kb_verify_outputs(bench, self->entry, values);
}

/* One call, after a short slice on the ordinary values. */
static bool time_warm_call(const kb_contender *self, kb_bench *bench, int values, double *ns) {
    kb_turn warming = kb_plan_turn(bench, self->entry, &self->pace, bench->trial->settings->slice / 8);
    kb_turn_result ignored;
    warming.untimed_calls = 0;
    kb_bench_place(bench, KB_ORDINARY_VALUES);
    return kb_take_turn(bench, self->entry, warming, NULL, &ignored) &&
           time_one_call(self, bench, values, false, ns);
}

/* Writing the inputs disturbs the caches, and a lone call is slower than one in a loop. So the control is the
 * same again with the ordinary values, before or after. */
static bool compare_with_known(const kb_contender *self, kb_bench *bench, int values, double usual_ns,
                               double *extra_ns) {
    const bool control_first = self->unseen_ns.count % 2;
    double unseen = 0, known = 0;
    const bool made = (!control_first || time_warm_call(self, bench, KB_ORDINARY_VALUES, &known)) &&
                      time_warm_call(self, bench, values, &unseen) &&
                      (control_first || time_warm_call(self, bench, KB_ORDINARY_VALUES, &known));
    *extra_ns = unseen - fmax(known, usual_ns);
    return made;
}

/* Single calls vary too much to show less. */
static double margin(double usual_ns) {
    return 0.25 * usual_ns + 100;
}

static bool seems_slower(const kb_contender *self, double usual_ns) {
    return kb_median_interval(self->unseen_ns.items, self->unseen_ns.count).middle > margin(usual_ns);
}

bool kb_contender_try_unseen(kb_contender *self, kb_bench *bench, size_t first_slice, bool judged) {
    const double usual_ns = kb_samples_typical(&self->samples, first_slice);
    kb_series *trials = &self->unseen_ns;
    int values = judged ? KB_SHARED_VALUES : kb_bench_new_values(bench);
    double ns = 0, extra_ns = 0;
    if (!kb_bench_draw(bench, values)) {
        return true;
    }
    if (!time_and_judge(self, bench, values, judged, &ns)) {
        return false;
    }
    const double until = kb_now_seconds() + SLICES_OF_TRIALS * bench->trial->settings->slice;
    bool in_doubt = ns > usual_ns + margin(usual_ns);
    if (!in_doubt) {
        KB_APPEND(trials->items, trials->count, 0);
    }
    for (int done = 1; in_doubt && kb_bench_draw(bench, values = kb_bench_new_values(bench)); done++) {
        if (!compare_with_known(self, bench, values, usual_ns, &extra_ns)) {
            return false;
        }
        KB_APPEND(trials->items, trials->count, extra_ns);
        in_doubt = seems_slower(self, usual_ns) &&
                   (done < LEAST_TRIALS_AT_ONCE || trials->count < LEAST_TRIALS || kb_now_seconds() < until);
    }
    kb_bench_place(bench, KB_ORDINARY_VALUES);
    return true;
}

double kb_contender_usual(const kb_contender *self) {
    return kb_samples_mean(&self->samples);
}

kb_interval kb_contender_unseen_cost(const kb_contender *self) {
    const kb_interval none = {0, 0, 0};
    if (self->unseen_ns.count < KB_MIN_SAMPLES) {
        return none;
    }
    const kb_interval extra = kb_median_interval(self->unseen_ns.items, self->unseen_ns.count);
    const double least = margin(kb_samples_typical(&self->samples, 0));
    return extra.middle > least && extra.low > least / 2 ? extra : none;
}

double kb_contender_mean(const kb_contender *self) {
    return kb_contender_usual(self) + kb_contender_unseen_cost(self).middle;
}
