#include "measure/ab_test.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/system.h"

/* For each side of a pair. */
enum {
    USUAL_SLICES = 20,
    FEW_SLICES = 5,
    LEAST_CALLS = 2,
    /* Enough to meet a stall in one call of a hundred, even if untimed calls meet some. */
    CALLS_FOR_STALLS = 300,
    FEWEST_CALLS_FOR_STALLS = 100,
    SLICES_FOR_STALLS = 50, /* at least, where calls are short */
};

static const double SECONDS_FOR_STALLS = 0.3, MOST_SECONDS_FOR_STALLS = 2.5;

void kb_ab_test_free(kb_ab_test *self) {
    for (int side = 0; side < KB_SIDES; side++) {
        kb_timed_variant_free(&self->sides[side]);
    }
    free(self->pairs);
}

bool kb_ab_test_both_pass(const kb_ab_test *self) {
    const kb_variant_run *before = self->sides[KB_OLD].run, *after = self->sides[KB_NEW].run;
    return before && after && kb_run_passes(before) && kb_run_passes(after);
}

static bool is_open(const kb_ab_test *self) {
    return kb_ab_test_both_pass(self) && (self->pair_count == 0 || self->call.open || self->prepare.open);
}

bool kb_ab_test_can_use(const kb_ab_test *self, double seconds) {
    return is_open(self) &&
           (self->pair_count < kb_next_look(0) || self->seconds + 1.1 * self->last_pair_seconds < seconds);
}

bool kb_ab_test_is_suspect(const kb_ab_test *self, kb_rule rule) {
    return is_open(self) && (self->prepare.open || self->call.decision.ratio.middle > 1 + rule.threshold);
}

/* Both sides get the same slices, so that a slice's fixed costs weigh on them alike. */
static const kb_pace *common_pace(const kb_ab_test *self) {
    return &self->sides[self->sides[KB_NEW].pace.call_ns > self->sides[KB_OLD].pace.call_ns].pace;
}

/* By more than a shared core explains. Shorter stalls that matter come often enough for any pair to meet
 * them. */
static bool has_stalled(const kb_ab_test *self) {
    for (int side = 0; side < KB_SIDES && self->pair_count > 0; side++) {
        const kb_samples *samples = &self->sides[side].samples;
        const double typical_ns = kb_samples_typical(samples, 0);
        for (size_t i = 0; i < samples->count; i++) {
            if (samples->slices[i].least_ns > 2.5 * typical_ns * samples->slices[i].calls) {
                return true;
            }
        }
    }
    return false;
}

/* How long a pair is timed, for each side. */
typedef struct length {
    double slice, seconds, calls;
} length;

/* A stall may come only after a process has made many calls. So the first pair is long enough to meet one,
 * and if it does, so are the others. Otherwise more pairs are worth more than longer ones, unless they are
 * slow to start.
 */
static length length_of_pair(const kb_ab_test *self, const kb_settings *settings, kb_rule rule,
                             double starting_seconds) {
    const kb_pace *pace = common_pace(self);
    const double call_seconds = (pace->call_ns + pace->outside_ns) * 1e-9;
    /* Typical calls vary little within a process, so where they may prove a change, it is pairs that count.
     */
    const int slices = self->pair_count >= 3 && fabs(self->typical_log_ratio) > log1p(rule.threshold)
                           ? FEW_SLICES
                           : USUAL_SLICES;
    length pair = {settings->slice, fmax(slices * settings->slice, starting_seconds / 2), LEAST_CALLS};
    const bool stalls = has_stalled(self);
    if (stalls || self->pair_count == 0) {
        const double most_seconds = settings->time > 0 ? settings->time / 12 : MOST_SECONDS_FOR_STALLS;
        const double cheap = fmax(fmin(CALLS_FOR_STALLS, SECONDS_FOR_STALLS / call_seconds),
                                  SLICES_FOR_STALLS * settings->slice / call_seconds);
        pair.calls =
            fmax(LEAST_CALLS, fmin(fmax(FEWEST_CALLS_FOR_STALLS, cheap), most_seconds / call_seconds));
    }
    /* So that few stalls fall on untimed calls. */
    pair.slice = fmax(pair.slice, stalls && pace->untimed_calls ? fmin(8, pair.calls / 8) * call_seconds : 0);
    return pair;
}

/* The sides alternate strictly, so every slice follows a switch. */
static bool take_turns(kb_ab_test *self, kb_fixture *fixture, int lead, length pair) {
    const double calls = self->sides[lead].samples.calls + pair.calls;
    for (int slices = 0;
         (slices < USUAL_SLICES && slices * kb_slice_seconds(common_pace(self), pair.slice) < pair.seconds) ||
         self->sides[lead].samples.calls < calls;
         slices++) {
        kb_slice_plan plan = kb_plan_slice(fixture, self->sides[KB_NEW].run, common_pace(self), pair.slice);
        plan.judged = slices == 1 && self->pair_count == 0;
        if (!kb_timed_variant_sample(&self->sides[lead], fixture, plan) ||
            !kb_timed_variant_sample(&self->sides[!lead], fixture, plan)) {
            return false;
        }
    }
    return true;
}

/* A process has a bias of its own, from where its code, stack and buffers happen to lie. So the unit of the
 * statistics is a pair of fresh workers. */
static bool time_pair(kb_ab_test *self, kb_fixture *fixture, kb_rule rule) {
    const int lead = (int)(self->pair_count % KB_SIDES);
    const size_t first_slice = self->sides[lead].samples.count;
    const double start = kb_now_seconds();
    for (int side = 0; side < KB_SIDES; side++) {
        kb_case_run_retire(fixture->case_run, self->sides[side].run->variant->provider);
    }
    if (!kb_fixture_change_pages(fixture) || !kb_timed_variant_start(&self->sides[lead], fixture) ||
        !kb_timed_variant_start(&self->sides[!lead], fixture) ||
        !take_turns(self, fixture, lead,
                    length_of_pair(self, fixture->case_run->settings, rule, kb_now_seconds() - start))) {
        return false;
    }
    const kb_paired paired =
        kb_samples_pair_up(&self->sides[KB_OLD].samples, &self->sides[KB_NEW].samples, first_slice);
    kb_pair pair = {.typical_log_ratio = paired.typical_log_ratio};
    for (int side = 0; side < KB_SIDES; side++) {
        kb_timed_variant *one = &self->sides[side];
        const size_t trials = one->unseen_ns.count;
        kb_side_time *leg = &pair.times[side];
        leg->call_ns = paired.mean_ns[side];
        leg->prepare_ns = fmax(1, one->started_ns);
        if (!kb_timed_variant_try_unseen(one, fixture, first_slice, self->pair_count == 0)) {
            return false;
        }
        const size_t count = one->unseen_ns.count - trials;
        leg->unseen_ns = count ? fmax(0, kb_median_interval(one->unseen_ns.items + trials, count).middle) : 0;
    }
    KB_APPEND(self->pairs, self->pair_count, pair);
    return true;
}

/* Sets each side's time, and allocates the pairs' log ratios. The means are geometric, so that theirs is the
 * verdict's ratio. */
static double *log_ratios_of(const kb_ab_test *self, bool of_prepare, double ns[KB_SIDES]) {
    /* Where either side is slower on new values, both are compared on those. */
    const bool unseen = kb_timed_variant_unseen_cost(&self->sides[KB_OLD]).middle +
                            kb_timed_variant_unseen_cost(&self->sides[KB_NEW]).middle >
                        0;
    double *log_ratios = kb_alloc(self->pair_count, sizeof *log_ratios),
           *logs = kb_alloc(self->pair_count, sizeof *logs);
    for (int side = 0; side < KB_SIDES; side++) {
        for (size_t i = 0; i < self->pair_count; i++) {
            const kb_side_time *leg = &self->pairs[i].times[side];
            const double log_ns =
                log(of_prepare ? leg->prepare_ns : leg->call_ns + (unseen ? leg->unseen_ns : 0));
            log_ratios[i] += side == KB_NEW ? log_ns : -log_ns;
            logs[i] = log_ns;
        }
        ns[side] = exp(kb_mean_of_pairs(logs, self->pair_count));
    }
    free(logs);
    return log_ratios;
}

static void look(kb_ab_test *self, kb_rule rule, bool last) {
    if (self->call.open || self->pair_count == 1) {
        double *log_ratios = log_ratios_of(self, false, self->call.ns);
        double *typical = kb_alloc(self->pair_count, sizeof *typical);
        for (size_t i = 0; i < self->pair_count; i++) {
            typical[i] = self->pairs[i].typical_log_ratio;
        }
        self->call.decision = kb_decide(log_ratios, typical, self->pair_count, rule, last);
        self->typical_log_ratio = kb_median_interval(typical, self->pair_count).middle;
        free(typical);
        self->call.open = !last && self->call.decision.verdict == KB_VERDICT_UNSURE;
        free(log_ratios);
    }
    /* `prepare` keeps the test going only while it seems slower. */
    if (self->prepare.decision.verdict != KB_VERDICT_SLOWER) {
        double *log_ratios = log_ratios_of(self, true, self->prepare.ns);
        const kb_rule own = kb_prepare_rule(rule, self->prepare.ns[KB_OLD], self->call.ns[KB_OLD]);
        kb_decision *decision = &self->prepare.decision;
        *decision = kb_decide(log_ratios, NULL, self->pair_count, own, last);
        if (decision->ratio.middle <= 1 + own.threshold) {
            decision->verdict = KB_VERDICT_SAME;
        }
        self->prepare.open = !last && decision->verdict == KB_VERDICT_UNSURE;
        free(log_ratios);
    }
}

/* What is measured or judged just once, on the first pair's workers. */
static bool examine(kb_ab_test *self, kb_fixture *fixture, kb_limit_probe *limit_probe) {
    for (int side = KB_SIDES - 1; side >= 0; side--) {
        kb_timed_variant *one = &self->sides[side];
        if (!kb_check_speed(fixture, limit_probe, one->run, kb_timed_variant_mean(one)) ||
            !kb_time_value_classes(one, fixture)) {
            return false;
        }
    }
    return true;
}

bool kb_ab_test_run(kb_ab_test *self, kb_fixture *fixture, kb_limit_probe *limit_probe, kb_rule rule,
                    double seconds) {
    kb_case_run *case_run = fixture->case_run;
    const double start = kb_now_seconds() - self->seconds;
    bool going = true;
    fixture->fresh_workers = true;
    kb_noise_start(&case_run->pool->noise);
    while (going && kb_ab_test_can_use(self, seconds)) {
        going =
            time_pair(self, fixture, rule) && (self->pair_count > 1 || examine(self, fixture, limit_probe));
        if (going) {
            look(self, rule, false);
        }
        self->last_pair_seconds = kb_now_seconds() - start - self->seconds;
        self->seconds += self->last_pair_seconds;
    }
    kb_noise_stop(&case_run->pool->noise, &case_run->pool->host,
                  kb_pool_cpus(case_run->pool, case_run->threads));
    for (int side = 0; side < KB_SIDES; side++) {
        kb_case_run_release(case_run, self->sides[side].run);
    }
    return going;
}

void kb_ab_test_close(kb_ab_test *self, kb_rule rule) {
    if (is_open(self) && self->pair_count > 0) {
        look(self, rule, true);
    }
}
