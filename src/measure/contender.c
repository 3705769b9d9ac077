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

bool kb_contender_prepare(kb_contender *self, kb_bench *bench) {
    kb_entry *entry = self->entry;
    entry->timeable = kb_trial_prepare(bench->trial, entry);
    if (entry->timeable && entry->prepare_ns > 0) {
        KB_APPEND(self->prepare_ns.items, self->prepare_ns.count, entry->prepare_ns);
    }
    return entry->timeable;
}

/* The first call faults the workspace in and starts the threads. */
bool kb_contender_start(kb_contender *self, kb_bench *bench) {
    kb_entry *entry = self->entry;
    return entry->slot >= 0 ||
           (kb_contender_prepare(self, bench) &&
            kb_take_turn(bench, entry, KB_ONE_CALL, NULL, &self->first_call_ns) &&
            (self->pace.call_ns > 0 || kb_find_pace(bench, entry, self->first_call_ns, &self->pace)));
}

bool kb_contender_sample(kb_contender *self, kb_bench *bench, kb_turn turn) {
    kb_entry *entry = self->entry;
    double ns = 0;
    /* Without an untimed call, resetting the outputs would change what is in cache. */
    const bool can_reset = turn.untimed_calls || bench->trial->problem->cold;
    turn.judged = kb_verifies(bench, entry) && (turn.judged || kb_picks_for_judging(bench));
    if (turn.judged && can_reset) {
        kb_bench_reset_outputs(bench);
    }
    if (!kb_take_turn(bench, entry, turn, &self->samples, &ns)) {
        return false;
    }
    /* The pace may have been found in a bad moment. One slice may be far off too, so it moves by steps. */
    const kb_slice *slice = &self->samples.slices[self->samples.count - 1];
    self->pace.call_ns =
        fmax(self->pace.call_ns / 2, fmin(self->pace.call_ns, slice->most_ns / slice->calls));
    /* Bits that have passed before need no reference. */
    return !turn.judged || kb_fetch_outputs(bench) == entry->output_hash ||
           kb_verify_outputs(bench, entry, KB_ORDINARY_VALUES);
}

static bool time_one_call(const kb_contender *self, kb_bench *bench, int values, bool judged, double *ns) {
    kb_bench_place(bench, values);
    const kb_turn turn = {.laps = 1, .calls_per_lap = 1, .as_placed = true, .judged = judged};
    return kb_take_turn(bench, self->entry, turn, NULL, ns);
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

/* One call, after a short slice on whatever values are there. */
static bool time_warm_call(const kb_contender *self, kb_bench *bench, int values, double *ns) {
    kb_turn warming = kb_plan_turn(bench, self->entry, &self->pace, bench->trial->settings->slice / 8);
    warming.untimed_calls = 0;
    return (!self->pace.untimed_calls || kb_take_turn(bench, self->entry, warming, NULL, ns)) &&
           time_one_call(self, bench, values, false, ns);
}

/* Writing the inputs disturbs the caches, and a lone call is slower than one in a loop. So the control is the
 * same again, on values that the kernel now knows. */
static bool compare_with_known(const kb_contender *self, kb_bench *bench, int values, double usual_ns,
                               double *extra_ns) {
    const kb_trial *trial = bench->trial;
    double unseen = 0, known = 0;
    if (!time_warm_call(self, bench, values, &unseen) || !time_warm_call(self, bench, values, &known)) {
        return false;
    }
    /* At worst, a lone call fetches all of its data again. A kernel that takes longer than that works only
     * when it notices a pause. Threads and devices also have to wake, and a user's values may be easier ones.
     */
    if (trial->threads == 1 && !self->entry->offer->device && trial->data.kind != KB_FILL_GIVEN &&
        !trial->pool->emulated) {
        known = fmin(known, 2 * usual_ns + bench->work.bytes + 50e3);
    }
    *extra_ns = unseen - fmax(known, usual_ns);
    return true;
}

/* Single calls vary too much to show less. */
static double margin(double usual_ns) {
    return 0.15 * usual_ns + 100;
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

double kb_contender_unseen_cost(const kb_contender *self) {
    if (self->unseen_ns.count < KB_MIN_SAMPLES) {
        return 0;
    }
    const kb_interval extra = kb_median_interval(self->unseen_ns.items, self->unseen_ns.count);
    return extra.low > 0 && extra.middle > margin(kb_samples_typical(&self->samples, 0)) ? extra.middle : 0;
}

double kb_contender_mean(const kb_contender *self) {
    return kb_contender_usual(self) + kb_contender_unseen_cost(self);
}
