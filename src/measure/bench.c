#include "measure/bench.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/system.h"

enum {
    SLICES_A_VISIT = 8,
    MOST_PASSES = 64,
    LEAST_VISITS = 3,
    /* Keeps a tiny slice with a long budget from filling memory with samples. */
    MOST_SLICES = 100000,
};

/* `prepare` gets more samples if it is long enough to be gated, until they have taken this long. */
static const double LEAST_PREPARE_NS = 50e3, MOST_PREPARE_NS = 0.3e9;

int kb_bench_passes(const kb_settings *settings) {
    return (int)fmax(1, fmin(MOST_PASSES, settings->time / (SLICES_A_VISIT * settings->slice)));
}

/* A guess: a workspace may be as large as the tensors, and each stretch of pages takes one of few mappings.
 */
static double prepared_bytes(const kb_case_run *case_run) {
    double bytes = 0;
    for (int i = 0; i < case_run->placement.count; i++) {
        const kb_runs *runs = &case_run->placement.windows[i].runs;
        bytes += (double)runs->span + 64e3 * fmin((double)runs->count, (double)runs->span / 8e3 + 1);
    }
    return bytes * (double)case_run->run_count;
}

void kb_bench_open(kb_bench *self, kb_case_run *case_run, const char *baseline, kb_limit_probe *limit_probe,
                   double *spare_bytes) {
    *self = (kb_bench){.baseline = baseline,
                       .timed_variants = kb_alloc(case_run->run_count, sizeof *self->timed_variants)};
    for (size_t i = 0; i < case_run->run_count; i++) {
        self->timed_variants[i].run = &case_run->runs[i];
    }
    self->stays_prepared = prepared_bytes(case_run) < *spare_bytes / 4;
    *spare_bytes -= self->stays_prepared ? prepared_bytes(case_run) : 0;
    kb_fixture_init(&self->fixture, case_run);
    kb_case_limits_open(&self->case_limits, &self->fixture, limit_probe);
}

void kb_bench_close(kb_bench *self) {
    for (size_t i = 0; i < self->fixture.case_run->run_count; i++) {
        kb_timed_variant_free(&self->timed_variants[i]);
    }
    free(self->timed_variants);
    kb_case_limits_close(&self->case_limits);
}

/* The first timeable timed variant from `one` on, or NULL. */
static kb_timed_variant *timeable_from(const kb_bench *self, kb_timed_variant *one) {
    const kb_timed_variant *end = self->timed_variants + self->fixture.case_run->run_count;
    while (one < end && !one->run->timeable) {
        one++;
    }
    return one < end ? one : NULL;
}

#define FOR_TIMEABLE(one, bench)                                                          \
    for (kb_timed_variant * (one) = timeable_from(bench, (bench)->timed_variants); (one); \
         (one) = timeable_from(bench, (one) + 1))

static double slice_seconds(const kb_bench *self) {
    const kb_settings *settings = self->fixture.case_run->settings;
    return fmin(settings->slice, settings->time / KB_MIN_SAMPLES);
}

static int64_t total_slices(const kb_bench *self, const kb_timed_variant *one) {
    const double affordable =
        self->fixture.case_run->settings->time / kb_slice_seconds(&one->pace, slice_seconds(self));
    return (int64_t)fmin(fmax(affordable, KB_MIN_SAMPLES), MOST_SLICES);
}

/* Every variant is in every visit, and setting visits up takes at most about as long as their slices. */
static void plan_visits(kb_bench *self, double setting_up_seconds) {
    double visits = kb_bench_passes(self->fixture.case_run->settings), sampling_seconds = 0;
    FOR_TIMEABLE(one, self) {
        visits = fmin(visits, (double)total_slices(self, one));
        sampling_seconds +=
            (double)total_slices(self, one) * kb_slice_seconds(&one->pace, slice_seconds(self));
    }
    self->visits = (int)fmin(visits, fmax(LEAST_VISITS, sampling_seconds / setting_up_seconds));
}

static int64_t slices_in_visit(const kb_bench *self, const kb_timed_variant *one) {
    const int64_t slices = total_slices(self, one);
    return slices * (self->visits_made + 1) / self->visits - slices * self->visits_made / self->visits;
}

static bool is_last_visit(const kb_bench *self) {
    return self->visits_made + 1 == self->visits;
}

static bool take_rounds(kb_bench *self) {
    const size_t count = self->fixture.case_run->run_count;
    int64_t rounds = 0;
    FOR_TIMEABLE(one, self) {
        one->slices = slices_in_visit(self, one);
        rounds = kb_max(rounds, one->slices);
    }
    for (int64_t round = 0; round < rounds; round++) {
        const size_t order = (size_t)(round + self->visits_made * rounds);
        for (size_t place = 0; place < count; place++) {
            /* Each order is followed by its reverse, and then the lead passes on. */
            kb_timed_variant *one =
                &self->timed_variants[(order / 2 + (order % 2 ? count - 1 - place : place)) % count];
            /* A slow variant sits some rounds out, evenly spread. */
            const int64_t slices = one->run->timeable ? one->slices : 0;
            const int64_t taken = (slices * round + rounds / 2) / rounds;
            if ((slices * (round + 1) + rounds / 2) / rounds == taken) {
                continue;
            }
            kb_slice_plan plan = kb_plan_slice(&self->fixture, one->run, &one->pace, slice_seconds(self));
            plan.judged = taken + 1 == slices && (self->visits_made == 0 || is_last_visit(self));
            if (!kb_timed_variant_sample(one, &self->fixture, plan)) {
                return false;
            }
        }
    }
    return true;
}

static bool take_rounds_watched(kb_bench *self) {
    kb_case_run *case_run = self->fixture.case_run;
    kb_noise_start(&case_run->pool->noise);
    const bool finished = take_rounds(self);
    kb_noise_stop(&case_run->pool->noise, &case_run->pool->host,
                  kb_pool_cpus(case_run->pool, case_run->threads));
    return finished;
}

static bool sample_prepare(kb_timed_variant *one, kb_fixture *fixture) {
    const kb_series *times = &one->prepare_ns;
    bool going = true;
    while (going && times->count > 0 && times->items[0] > LEAST_PREPARE_NS && times->count < KB_MIN_SAMPLES &&
           (times->count < 3 ||
            (double)times->count * (times->items[0] + 3 * one->pace.call_ns) < MOST_PREPARE_NS)) {
        kb_case_run_release(fixture->case_run, one->run);
        going = kb_timed_variant_start(one, fixture);
    }
    return going;
}

/* What is measured or judged just once. */
static bool finish(kb_bench *self, kb_timed_variant *one) {
    kb_fixture *fixture = &self->fixture;
    return kb_check_speed(fixture, self->case_limits.limit_probe, one->run, kb_timed_variant_mean(one)) &&
           (self->only_calls || (kb_time_value_classes(one, fixture) && sample_prepare(one, fixture)));
}

static bool visit(kb_bench *self) {
    kb_fixture *fixture = &self->fixture;
    const double start = kb_now_seconds();
    FOR_TIMEABLE(one, self) {
        kb_timed_variant_wake(one, fixture);
    }
    if (!fixture->open && !kb_fixture_open(fixture)) {
        return false;
    }
    FOR_TIMEABLE(one, self) {
        if (!kb_timed_variant_start(one, fixture)) {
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
        if (!kb_timed_variant_try_unseen(one, fixture, one->samples.count - (size_t)one->slices,
                                         is_last_visit(self))) {
            return false;
        }
    }
    kb_case_limits_read(&self->case_limits);
    FOR_TIMEABLE(one, self) {
        if (is_last_visit(self) && !finish(self, one)) {
            return false;
        }
    }
    return true;
}

static void record_time(const kb_bench *self, const kb_timed_variant *one) {
    const kb_case_run *case_run = self->fixture.case_run;
    kb_result *result = &one->run->result;
    const kb_interval unseen_ns = kb_timed_variant_unseen_cost(one);
    kb_samples_summarise(&one->samples, unseen_ns.middle, &result->time);
    result->time.mean_ns.low -= unseen_ns.middle - unseen_ns.low;
    result->time.mean_ns.high += unseen_ns.high - unseen_ns.middle;
    result->time.seen_ns = unseen_ns.middle > 0 ? kb_timed_variant_usual(one) : NAN;
    if (one->prepare_ns.count) {
        const kb_interval prepare_ns = kb_median_interval(one->prepare_ns.items, one->prepare_ns.count);
        result->time.prepare_ns = prepare_ns.middle > 1 ? prepare_ns : kb_result_empty().time.prepare_ns;
    }
    result->gflops = self->fixture.work.operations / result->time.mean_ns.middle;
    result->gbps = self->fixture.work.bytes / result->time.mean_ns.middle;
    const kb_cpu_list cpus = kb_pool_cpus(case_run->pool, case_run->threads);
    while (result->cpu_count < (size_t)cpus.count) {
        const int cpu = cpus.items[result->cpu_count];
        KB_APPEND(result->cpus, result->cpu_count, cpu);
    }
}

static double unseen_margin(const kb_timed_variant *one) {
    const kb_interval unseen_ns = kb_timed_variant_unseen_cost(one);
    return (unseen_ns.high - unseen_ns.low) / 2 / one->run->result.time.mean_ns.middle;
}

static void record_speedup(const kb_timed_variant *one, const kb_timed_variant *baseline) {
    kb_result *result = &one->run->result;
    const bool earned = baseline && kb_run_passes(one->run);
    const double margin = earned && one != baseline
                              ? hypot(kb_samples_ratio_margin(&baseline->samples, &one->samples),
                                      hypot(unseen_margin(one), unseen_margin(baseline)))
                              : 0;
    result->speedup = earned ? baseline->run->result.time.mean_ns.middle / result->time.mean_ns.middle : NAN;
    result->speedup_low = result->speedup * exp(-margin);
    result->speedup_high = result->speedup * exp(margin);
}

static void record(kb_bench *self) {
    const kb_timed_variant *baseline = NULL;
    for (size_t i = 0; i < self->fixture.case_run->run_count; i++) {
        const kb_timed_variant *one = &self->timed_variants[i];
        if (one->run->timeable) {
            record_time(self, one);
            baseline = strcmp(one->run->variant->name, self->baseline) == 0 ? one : baseline;
        } else {
            kb_result_clear_time(&one->run->result);
        }
    }
    FOR_TIMEABLE(one, self) {
        record_speedup(one, baseline);
    }
    kb_case_limits_record(&self->case_limits, self->visits_made == self->visits);
}

static bool is_due(const kb_bench *self, int end) {
    const int passes = kb_bench_passes(self->fixture.case_run->settings);
    return !kb_interrupted() && timeable_from(self, self->timed_variants) &&
           (self->visits == 0 || self->visits_made * passes / self->visits < end);
}

void kb_bench_run(kb_bench *self, int end) {
    if (!is_due(self, end)) {
        return;
    }
    do {
        if (visit(self)) {
            self->visits_made++;
        } else {
            /* A variant that fails here may have trampled the tensors, so the others start again without it.
             */
            kb_fixture_close(&self->fixture);
        }
    } while (is_due(self, end));
    if (self->stays_prepared && self->visits_made < self->visits && self->fixture.open) {
        FOR_TIMEABLE(one, self) {
            kb_timed_variant_suspend(one, &self->fixture);
        }
        kb_fixture_suspend(&self->fixture);
    }
    kb_fixture_close(&self->fixture);
    if (!kb_interrupted()) {
        record(self);
    }
}
