#include "measure/duel.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "family/calls.h"
#include "measure/recheck.h"
#include "measure/turn.h"

enum {
    OLD,
    NEW,
    SIDES,
};

/* Measured turns of both sides together, for one pair of workers. An odd number, so that each side leads
 * as many ratios as it follows. */
enum {
    MOST_TURNS = 21,
    FEWEST_TURNS = 3
};
/* With long calls a pair takes fewer turns, since more pairs are worth more than longer ones. */
static const double PAIR_SECONDS = 0.12;

static const double USUAL_BUDGET_SECONDS = 3, LONG_BUDGET_SECONDS = 30;
static const double LONG_CALL_NS = 2e6;

typedef struct series {
    double *items;
    size_t count;
} series;

typedef struct duelist {
    kb_trial *trial;
    kb_duel *duel;
    kb_pace pace;
    int turns;
    double budget, suspect_budget;   /* seconds; the second holds while the new side seems slower */
    series log_ratios, times[SIDES]; /* one item a pair */
} duelist;

static double median(const double *values, size_t count) {
    return kb_median_interval(values, count).middle;
}

/* Both sides get the same pace, so that a turn's fixed costs weigh on them alike. */
static bool set_pace(duelist *self) {
    kb_trial *trial = self->trial;
    kb_pace paces[SIDES];
    for (int side = 0; side < SIDES; side++) {
        if (!kb_timing_prepare(trial, self->duel->sides[side]) ||
            !kb_find_pace(trial, self->duel->sides[side], &paces[side])) {
            return false;
        }
    }
    self->pace = paces[paces[NEW].calls < paces[OLD].calls];
    const double call_ns = fmin(paces[OLD].call_ns, paces[NEW].call_ns);
    const kb_work work = kb_family_work(trial->problem->family, trial->problem->values);
    /* Nothing of such a case stays in cache from call to call, so an untimed one would warm nothing. */
    const bool streams = trial->problem->cold ||
                         work.bytes > (double)(trial->pool->host.l3_bytes + trial->pool->host.l2_bytes);
    if (streams && call_ns > trial->settings->slice * 1e9) {
        self->pace.untimed_calls = 0;
    }
    const double turn_seconds = call_ns * 1e-9 * (double)(self->pace.calls + self->pace.untimed_calls);
    const double affordable =
        fmax(PAIR_SECONDS / turn_seconds, call_ns * 1e-9 < trial->settings->slice ? MOST_TURNS : 0);
    self->turns = (int)fmax(FEWEST_TURNS, fmin(MOST_TURNS, affordable)) | 1;
    /* Each fresh worker of a device variant has to start its driver. */
    const bool slow_pairs = streams || call_ns > LONG_CALL_NS || self->duel->sides[NEW]->offer->device;
    const double most = slow_pairs ? LONG_BUDGET_SECONDS : USUAL_BUDGET_SECONDS;
    const double share = fmax(USUAL_BUDGET_SECONDS, fmin(most, self->duel->allowance));
    self->budget = trial->settings->time > 0 ? trial->settings->time : share;
    self->suspect_budget = trial->settings->time > 0 ? trial->settings->time : most;
    return true;
}

/* The first call faults the workspace in and starts the threads. */
static bool warm_up(const duelist *self, kb_entry *entry) {
    double ignored = 0;
    return kb_timing_prepare(self->trial, entry) &&
           kb_take_turn(self->trial, entry, &(kb_pace){.calls = 1}, &ignored);
}

/* A process has a bias of its own, from where its code, stack and buffers happen to lie. So the unit of
 * the statistics is a pair of fresh workers, which gives one number. */
static bool race_pair(duelist *self) {
    kb_entry *const *sides = self->duel->sides;
    const int lead = (int)(self->log_ratios.count % SIDES);
    for (int side = 0; side < SIDES; side++) {
        kb_trial_retire(self->trial, sides[side]->offer->provider);
    }
    if (!kb_timing_change_pages(self->trial) || !warm_up(self, sides[lead]) || !warm_up(self, sides[!lead])) {
        return false;
    }
    /* The sides alternate strictly, so every turn follows a switch. Each is set against the turn before it
     * and the one after, which cancels a steady drift. */
    double log_ratios[MOST_TURNS], times[SIDES][MOST_TURNS], previous = 0;
    size_t ratio_count = 0, time_counts[SIDES] = {0};
    for (int turn = 0; turn < self->turns; turn++) {
        const int side = (lead + turn) % SIDES;
        double ns = 0;
        if (!kb_take_turn(self->trial, sides[side], &self->pace, &ns)) {
            return false;
        }
        times[side][time_counts[side]++] = ns;
        if (turn > 0) {
            log_ratios[ratio_count++] = side == NEW ? log(ns / previous) : log(previous / ns);
        }
        previous = ns;
    }
    KB_APPEND(self->log_ratios.items, self->log_ratios.count, median(log_ratios, ratio_count));
    for (int side = 0; side < SIDES; side++) {
        KB_APPEND(self->times[side].items, self->times[side].count, median(times[side], time_counts[side]));
    }
    return true;
}

static bool race_to_verdict(duelist *self, kb_rule rule, double start) {
    kb_duel *duel = self->duel;
    while (race_pair(self)) {
        duel->pairs = self->log_ratios.count;
        duel->seconds = kb_now_seconds() - start;
        const bool suspect = median(self->log_ratios.items, duel->pairs) > log1p(rule.threshold);
        const double budget = suspect ? self->suspect_budget : self->budget;
        /* It stops while a few more pairs would still fit, but never before the first look. */
        const bool last =
            duel->pairs >= kb_next_look(0) && duel->seconds * (1.03 + 2 / (double)duel->pairs) > budget;
        duel->decision = kb_decide(self->log_ratios.items, duel->pairs, rule, last);
        if (last || duel->decision.verdict != KB_VERDICT_UNSURE) {
            return true;
        }
    }
    return false;
}

void kb_duel_run(kb_trial *trial, kb_duel *duel, kb_rule rule) {
    duelist self = {.trial = trial, .duel = duel};
    const double start = kb_now_seconds();
    kb_noise_start(&trial->pool->noise);
    const bool decided = set_pace(&self) && race_to_verdict(&self, rule, start);
    kb_noise_stop(&trial->pool->noise, kb_pool_cpus(trial->pool, trial->threads));
    if (decided && kb_recheck(trial, duel->sides[NEW])) {
        kb_recheck(trial, duel->sides[OLD]);
    }
    for (int side = 0; side < SIDES; side++) {
        duel->ns[side] = duel->pairs ? median(self.times[side].items, duel->pairs) : NAN;
        kb_trial_release(trial, duel->sides[side]);
        free(self.times[side].items);
    }
    free(self.log_ratios.items);
}
