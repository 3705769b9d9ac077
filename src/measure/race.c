#include "measure/race.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/signals.h"
#include "measure/value_classes.h"

enum {
    TURNS_A_VISIT = 8,
    MOST_PASSES = 64,
    LEAST_VISITS = 3,
    /* Keeps a tiny slice with a long budget from filling memory with samples. */
    MOST_TURNS = 100000,
};

/* `prepare` gets more samples if it is long enough to be gated, until they have taken this long. */
static const double LEAST_PREPARE_NS = 50e3, MOST_PREPARE_NS = 0.3e9;

int kb_race_passes(const kb_settings *settings) {
    return (int)fmax(1, fmin(MOST_PASSES, settings->time / (TURNS_A_VISIT * settings->slice)));
}

/* A guess: a workspace may be as large as the tensors, and each stretch of pages takes one of few mappings.
 */
static double prepared_bytes(const kb_trial *trial) {
    double bytes = 0;
    for (int i = 0; i < trial->stage.count; i++) {
        const kb_runs *runs = &trial->stage.windows[i].runs;
        bytes += (double)runs->span + 64e3 * fmin((double)runs->count, (double)runs->span / 8e3 + 1);
    }
    return bytes * (double)trial->entry_count;
}

void kb_race_open(kb_race *self, kb_trial *trial, const char *baseline, kb_prober *prober,
                  double *spare_bytes) {
    *self =
        (kb_race){.baseline = baseline, .contenders = kb_alloc(trial->entry_count, sizeof *self->contenders)};
    for (size_t i = 0; i < trial->entry_count; i++) {
        self->contenders[i].entry = &trial->entries[i];
    }
    self->stays_prepared = prepared_bytes(trial) < *spare_bytes / 4;
    *spare_bytes -= self->stays_prepared ? prepared_bytes(trial) : 0;
    kb_bench_init(&self->bench, trial);
    kb_gauge_open(&self->gauge, &self->bench, prober);
}

void kb_race_close(kb_race *self) {
    for (size_t i = 0; i < self->bench.trial->entry_count; i++) {
        kb_contender_free(&self->contenders[i]);
    }
    free(self->contenders);
    kb_gauge_close(&self->gauge);
}

/* The first timeable contender from `one` on, or NULL. */
static kb_contender *timeable_from(const kb_race *self, kb_contender *one) {
    const kb_contender *end = self->contenders + self->bench.trial->entry_count;
    while (one < end && !one->entry->timeable) {
        one++;
    }
    return one < end ? one : NULL;
}

#define FOR_TIMEABLE(one, race)                                                 \
    for (kb_contender * (one) = timeable_from(race, (race)->contenders); (one); \
         (one) = timeable_from(race, (one) + 1))

static double slice_seconds(const kb_race *self) {
    const kb_settings *settings = self->bench.trial->settings;
    return fmin(settings->slice, settings->time / KB_MIN_SAMPLES);
}

static int64_t total_turns(const kb_race *self, const kb_contender *one) {
    const double affordable =
        self->bench.trial->settings->time / kb_turn_seconds(&one->pace, slice_seconds(self));
    return (int64_t)fmin(fmax(affordable, KB_MIN_SAMPLES), MOST_TURNS);
}

/* Every variant is in every visit, and setting visits up takes at most about as long as their slices. */
static void plan_visits(kb_race *self, double setting_up_seconds) {
    double visits = kb_race_passes(self->bench.trial->settings), sampling_seconds = 0;
    FOR_TIMEABLE(one, self) {
        visits = fmin(visits, (double)total_turns(self, one));
        sampling_seconds += (double)total_turns(self, one) * kb_turn_seconds(&one->pace, slice_seconds(self));
    }
    self->visits = (int)fmin(visits, fmax(LEAST_VISITS, sampling_seconds / setting_up_seconds));
}

static int64_t turns_in_visit(const kb_race *self, const kb_contender *one) {
    const int64_t turns = total_turns(self, one);
    return turns * (self->visits_made + 1) / self->visits - turns * self->visits_made / self->visits;
}

static bool is_last_visit(const kb_race *self) {
    return self->visits_made + 1 == self->visits;
}

static bool take_rounds(kb_race *self) {
    const size_t count = self->bench.trial->entry_count;
    int64_t rounds = 0;
    FOR_TIMEABLE(one, self) {
        one->turns = turns_in_visit(self, one);
        rounds = kb_max(rounds, one->turns);
    }
    for (int64_t round = 0; round < rounds; round++) {
        const size_t order = (size_t)(round + self->visits_made * rounds);
        for (size_t place = 0; place < count; place++) {
            /* Each order is followed by its reverse, and then the lead passes on. */
            kb_contender *one =
                &self->contenders[(order / 2 + (order % 2 ? count - 1 - place : place)) % count];
            /* A slow variant sits some rounds out, evenly spread. */
            const int64_t turns = one->entry->timeable ? one->turns : 0;
            const int64_t taken = (turns * round + rounds / 2) / rounds;
            if ((turns * (round + 1) + rounds / 2) / rounds == taken) {
                continue;
            }
            kb_turn turn = kb_plan_turn(&self->bench, one->entry, &one->pace, slice_seconds(self));
            turn.judged = taken + 1 == turns && (self->visits_made == 0 || is_last_visit(self));
            if (!kb_contender_sample(one, &self->bench, turn)) {
                return false;
            }
        }
    }
    return true;
}

static bool take_rounds_watched(kb_race *self) {
    kb_trial *trial = self->bench.trial;
    kb_noise_start(&trial->pool->noise);
    const bool finished = take_rounds(self);
    kb_noise_stop(&trial->pool->noise, kb_pool_cpus(trial->pool, trial->threads));
    return finished;
}

static bool sample_prepare(kb_contender *one, kb_bench *bench) {
    const kb_series *times = &one->prepare_ns;
    bool going = true;
    while (going && times->count > 0 && times->items[0] > LEAST_PREPARE_NS && times->count < KB_MIN_SAMPLES &&
           (times->count < 3 ||
            (double)times->count * (times->items[0] + 3 * one->pace.call_ns) < MOST_PREPARE_NS)) {
        kb_trial_release(bench->trial, one->entry);
        going = kb_contender_start(one, bench);
    }
    return going;
}

/* What is measured or judged just once. */
static bool finish(kb_race *self, kb_contender *one) {
    kb_bench *bench = &self->bench;
    return kb_check_speed(bench, self->gauge.prober, one->entry, kb_contender_mean(one)) &&
           kb_time_value_classes(one, bench) && sample_prepare(one, bench);
}

static bool visit(kb_race *self) {
    kb_bench *bench = &self->bench;
    const double start = kb_now_seconds();
    FOR_TIMEABLE(one, self) {
        kb_contender_wake(one, bench);
    }
    if (!bench->open && !kb_bench_open(bench)) {
        return false;
    }
    FOR_TIMEABLE(one, self) {
        if (!kb_contender_start(one, bench)) {
            return false;
        }
    }
    if (self->visits == 0) {
        plan_visits(self, kb_now_seconds() - start);
    }
    if (!take_rounds_watched(self)) {
        return false;
    }
    FOR_TIMEABLE(one, self) {
        if (!kb_contender_try_unseen(one, bench, one->samples.count - (size_t)one->turns,
                                     is_last_visit(self))) {
            return false;
        }
    }
    kb_gauge_read(&self->gauge);
    FOR_TIMEABLE(one, self) {
        if (is_last_visit(self) && !finish(self, one)) {
            return false;
        }
    }
    return true;
}

static void record_time(const kb_race *self, const kb_contender *one) {
    const kb_trial *trial = self->bench.trial;
    kb_result *result = &one->entry->result;
    const kb_interval unseen_ns = kb_contender_unseen_cost(one);
    kb_samples_summarise(&one->samples, unseen_ns.middle, &result->time);
    result->time.mean_ns.low -= unseen_ns.middle - unseen_ns.low;
    result->time.mean_ns.high += unseen_ns.high - unseen_ns.middle;
    result->time.seen_ns = unseen_ns.middle > 0 ? kb_contender_usual(one) : NAN;
    if (one->prepare_ns.count) {
        const kb_interval prepare_ns = kb_median_interval(one->prepare_ns.items, one->prepare_ns.count);
        result->time.prepare_ns = prepare_ns.middle > 1 ? prepare_ns : kb_result_empty().time.prepare_ns;
    }
    result->gflops = self->bench.work.operations / result->time.mean_ns.middle;
    result->gbps = self->bench.work.bytes / result->time.mean_ns.middle;
    const kb_cpu_list cpus = kb_pool_cpus(trial->pool, trial->threads);
    while (result->cpu_count < (size_t)cpus.count) {
        const int cpu = cpus.items[result->cpu_count];
        KB_APPEND(result->cpus, result->cpu_count, cpu);
    }
}

static double unseen_margin(const kb_contender *one) {
    const kb_interval unseen_ns = kb_contender_unseen_cost(one);
    return (unseen_ns.high - unseen_ns.low) / 2 / one->entry->result.time.mean_ns.middle;
}

static void record_speedup(const kb_contender *one, const kb_contender *baseline) {
    kb_result *result = &one->entry->result;
    const bool earned = baseline && kb_entry_stands(one->entry);
    const double margin = earned && one != baseline
                              ? hypot(kb_samples_ratio_margin(&baseline->samples, &one->samples),
                                      hypot(unseen_margin(one), unseen_margin(baseline)))
                              : 0;
    result->speedup =
        earned ? baseline->entry->result.time.mean_ns.middle / result->time.mean_ns.middle : NAN;
    result->speedup_low = result->speedup * exp(-margin);
    result->speedup_high = result->speedup * exp(margin);
}

static void record(kb_race *self) {
    const kb_contender *baseline = NULL;
    for (size_t i = 0; i < self->bench.trial->entry_count; i++) {
        const kb_contender *one = &self->contenders[i];
        if (one->entry->timeable) {
            record_time(self, one);
            baseline = strcmp(one->entry->offer->name, self->baseline) == 0 ? one : baseline;
        } else {
            kb_result_clear_time(&one->entry->result);
        }
    }
    FOR_TIMEABLE(one, self) {
        record_speedup(one, baseline);
    }
    kb_gauge_record(&self->gauge, self->visits_made == self->visits);
}

static bool is_due(const kb_race *self, int end) {
    const int passes = kb_race_passes(self->bench.trial->settings);
    return !kb_interrupted() && timeable_from(self, self->contenders) &&
           (self->visits == 0 || self->visits_made * passes / self->visits < end);
}

void kb_race_run(kb_race *self, int end) {
    if (!is_due(self, end)) {
        return;
    }
    do {
        if (visit(self)) {
            self->visits_made++;
        } else {
            /* A variant that fails here may have trampled the tensors, so the others start again without it.
             */
            kb_bench_close(&self->bench);
        }
    } while (is_due(self, end));
    if (self->stays_prepared && self->visits_made < self->visits && self->bench.open) {
        FOR_TIMEABLE(one, self) {
            kb_contender_suspend(one, &self->bench);
        }
        kb_bench_suspend(&self->bench);
    }
    kb_bench_close(&self->bench);
    if (!kb_interrupted()) {
        record(self);
    }
}
