#include "measure/race.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/signals.h"
#include "family/calls.h"
#include "measure/gauge.h"
#include "measure/recheck.h"
#include "measure/stats.h"
#include "measure/turn.h"

/* Keeps a tiny slice with a long budget from filling memory with samples. */
enum {
    MOST_ROUNDS = 100000
};

typedef struct runner {
    kb_entry *entry;
    kb_pace pace;
    size_t turns;
    double *by_round; /* nanoseconds a call; 0 in the rounds that it sits out */
} runner;

typedef struct race {
    kb_trial *trial;
    kb_gauge *gauge;
    runner *runners;
    size_t count, rounds;
} race;

static void clear(race *self) {
    for (size_t i = 0; i < self->count; i++) {
        free(self->runners[i].by_round);
    }
    free(self->runners);
    *self = (race){.trial = self->trial, .gauge = self->gauge};
}

static bool line_up(race *self) {
    kb_trial *trial = self->trial;
    for (size_t i = 0; i < trial->entry_count; i++) {
        runner one = {.entry = &trial->entries[i]};
        if (!one.entry->timeable) {
            continue;
        }
        if (!kb_timing_prepare(trial, one.entry) || !kb_find_pace(trial, one.entry, &one.pace)) {
            return false;
        }
        one.turns =
            (size_t)fmin(fmax(trial->settings->time / one.pace.turn_seconds, KB_MIN_SAMPLES), MOST_ROUNDS);
        self->rounds = one.turns > self->rounds ? one.turns : self->rounds;
        KB_APPEND(self->runners, self->count, one);
    }
    for (size_t i = 0; i < self->count; i++) {
        self->runners[i].by_round = kb_alloc(self->rounds, sizeof(double));
    }
    return true;
}

static size_t common_divisor(size_t first, size_t second) {
    while (second) {
        size_t rest = first % second;
        first = second;
        second = rest;
    }
    return first;
}

/* A slow variant can't afford every round. Each round has a rank, and a runner takes part in those ranked
 * under its number of turns. Ranks that step by the golden ratio spread any such set evenly over the race,
 * and a slower runner's rounds are all among a faster one's, so any two can be paired. */
static size_t rank_step(size_t rounds) {
    size_t step = (size_t)(0.618 * (double)rounds);
    while (common_divisor(step, rounds) > 1) {
        step++;
    }
    return step;
}

static bool run_rounds(race *self) {
    const size_t step = rank_step(self->rounds);
    for (size_t round = 0; round < self->rounds; round++) {
        kb_gauge_between_rounds(self->gauge, round, self->rounds);
        for (size_t place = 0; place < self->count; place++) {
            /* Each order is followed by its reverse, and then the lead passes on. */
            runner *one =
                &self->runners[(round / 2 + (round % 2 ? self->count - 1 - place : place)) % self->count];
            if (round * step % self->rounds < one->turns &&
                !kb_take_turn(self->trial, one->entry, &one->pace, &one->by_round[round])) {
                return false;
            }
        }
    }
    return true;
}

static bool run_watched(race *self) {
    kb_pool *pool = self->trial->pool;
    kb_noise_start(&pool->noise);
    const bool finished = run_rounds(self);
    kb_noise_stop(&pool->noise, kb_pool_cpus(pool, self->trial->threads));
    kb_gauge_after_rounds(self->gauge);
    return finished;
}

static bool still_right(const race *self) {
    for (size_t i = 0; i < self->count; i++) {
        if (!kb_recheck(self->trial, self->runners[i].entry)) {
            return false;
        }
    }
    return true;
}

static void record_time(const race *self, const runner *one) {
    kb_result *result = &one->entry->result;
    kb_timing time = result->time;
    for (size_t round = 0; round < self->rounds; round++) {
        if (one->by_round[round] > 0) {
            KB_APPEND(time.samples_ns, time.sample_count, one->by_round[round]);
            time.min_ns = fmin(time.min_ns, one->by_round[round]);
        }
    }
    const kb_interval median = kb_median_interval(time.samples_ns, time.sample_count);
    time.median_ns = median.middle;
    time.low_ns = median.low;
    time.high_ns = median.high;
    result->time = time;

    const kb_case *problem = self->trial->problem;
    const kb_work work = kb_family_work(problem->family, problem->values);
    result->gflops = work.operations / time.median_ns;
    result->gbps = work.bytes / time.median_ns;

    const kb_cpu_list cpus = kb_pool_cpus(self->trial->pool, self->trial->threads);
    for (int i = 0; i < cpus.count; i++) {
        KB_APPEND(result->cpus, result->cpu_count, cpus.items[i]);
    }
}

static void record_speedup(const race *self, const runner *one, const runner *baseline) {
    double *log_ratios = kb_alloc(self->rounds, sizeof(double));
    size_t count = 0;
    for (size_t round = 0; round < self->rounds; round++) {
        if (one->by_round[round] > 0 && baseline->by_round[round] > 0) {
            log_ratios[count++] = log(baseline->by_round[round] / one->by_round[round]);
        }
    }
    const kb_interval median = kb_median_interval(log_ratios, count);
    one->entry->result.speedup = exp(median.middle);
    one->entry->result.speedup_low = exp(median.low);
    one->entry->result.speedup_high = exp(median.high);
    free(log_ratios);
}

static void record(const race *self, const char *baseline_name) {
    const runner *baseline = NULL;
    for (size_t i = 0; i < self->count; i++) {
        baseline =
            strcmp(self->runners[i].entry->offer->name, baseline_name) == 0 ? &self->runners[i] : baseline;
    }
    for (size_t i = 0; i < self->count; i++) {
        record_time(self, &self->runners[i]);
        if (baseline) {
            record_speedup(self, &self->runners[i], baseline);
        }
    }
}

static bool any_timeable(const kb_trial *trial) {
    for (size_t i = 0; i < trial->entry_count; i++) {
        if (trial->entries[i].timeable) {
            return !kb_interrupted();
        }
    }
    return false;
}

void kb_race(kb_trial *trial, const char *baseline, kb_prober *prober) {
    kb_gauge gauge;
    kb_gauge_open(&gauge, trial, prober);
    race self = {.trial = trial, .gauge = &gauge};
    bool finished = false;
    /* A variant that fails here may have trampled the tensors, so the others start again without it. */
    while (!finished && any_timeable(trial)) {
        finished = kb_timing_begin(trial) && line_up(&self) && run_watched(&self) && still_right(&self);
        if (finished) {
            record(&self, baseline);
        }
        kb_timing_end(trial);
        clear(&self);
    }
    kb_gauge_close(&gauge);
}
