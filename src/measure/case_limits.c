#include "measure/case_limits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
#include "family/calls.h"
#include "family/registry.h"
#include "limits/peaks.h"
#include "machine/isa.h"
#include "measure/limit_probe.h"

static const double SHARE_OF_TIME = 0.25;
/* A share beyond this calls the model wrong, so it takes more readings to stand. */
static const double MOST_PLAUSIBLE_SHARE = 1.05, PLAUSIBLE_EXTRA_SECONDS = 0.5;
static const double IMPOSSIBLE_SHARE = 2;
static const double DEVICE_TIMEOUT_SECONDS = 60;
enum {
    LEAST_READINGS = 5, /* if there are that many visits */
    LEAST_EXTRA_READINGS = 8,
    SAMPLE_LENGTHS = 6, /* each twice the one before it */
};

static kb_demand demand_of(const kb_fixture *fixture) {
    const kb_case_run *case_run = fixture->case_run;
    bool given_indices = false;
    for (int i = 0; i < case_run->placement.count; i++) {
        given_indices =
            given_indices || (case_run->problem->inputs[i] && case_run->placement.tensors[i].timing_sets > 0);
    }
    return kb_demand_of(fixture->work, case_run->placement.tensors, case_run->placement.count,
                        case_run->problem->cold, given_indices);
}

void kb_case_limits_open(kb_case_limits *self, const kb_fixture *fixture, kb_limit_probe *limit_probe) {
    *self = (kb_case_limits){.fixture = fixture,
                             .limit_probe = limit_probe,
                             .demand = demand_of(fixture),
                             .caches = kb_limit_probe_caches(limit_probe, fixture->case_run->threads)};
}

void kb_case_limits_close(kb_case_limits *self) {
    free(self->gflops.items);
    free(self->gbps.items);
}

static void add_reading(kb_series *readings, double value) {
    if (!isnan(value)) {
        KB_APPEND(readings->items, readings->count, value);
    }
}

static void take_reading(kb_case_limits *self, double stretch) {
    const kb_case_run *case_run = self->fixture->case_run;
    const double start = kb_now_seconds();
    kb_pool_rest(case_run->pool);
    add_reading(&self->gflops,
                kb_limit_probe_roof(self->limit_probe, self->demand.arithmetic, case_run->threads, stretch));
    if (self->gflops.count) {
        const kb_traffic traffic = kb_traffic_for(&self->demand, self->caches);
        add_reading(&self->gbps,
                    kb_limit_probe_bandwidth(self->limit_probe, traffic, case_run->threads, stretch));
    }
    kb_limit_probe_rest(self->limit_probe);
    self->seconds_spent += kb_now_seconds() - start;
}

void kb_case_limits_read(kb_case_limits *self) {
    const kb_case_run *case_run = self->fixture->case_run;
    for (size_t i = 0; i < case_run->run_count; i++) {
        if (case_run->runs[i].timeable && !case_run->runs[i].result.device &&
            (self->gflops.count < LEAST_READINGS ||
             self->seconds_spent <= SHARE_OF_TIME * self->fixture->sampled_seconds)) {
            take_reading(self, KB_RECENT_READING);
            return;
        }
    }
}

/* The median, since the clock speed moves during a run, and moves the times with it. 0 if there is none. */
static double roof_of(const kb_case_limits *self, kb_series readings, bool best) {
    double *sorted = kb_sorted(readings.items, readings.count);
    const size_t place = (best ? readings.count : readings.count / 2) + self->readings_beaten;
    const double roof = readings.count ? sorted[place < readings.count ? place : readings.count - 1] : 0;
    free(sorted);
    return roof;
}

/* The definition's operations for each that the variant declares. Doing more than it asks earns nothing. */
static double saving_of(const kb_case_limits *self, const kb_variant_run *run) {
    return run->operations > 0 ? fmax(1, self->fixture->work.operations / run->operations) : 1;
}

/* Its share is NAN without a time or either roof. */
static kb_limit limit_under(const kb_case_limits *self, const kb_variant_run *run, kb_roofs roofs) {
    const kb_result *result = &run->result;
    /* The roof is in the definition's operations, as the result's rate is. */
    roofs.gflops *= saving_of(self, run) / fmax(1, self->fixture->work.weight);
    return result->time.sample_count && roofs.gflops > 0 && roofs.gbps > 0
               ? kb_limit_of(self->fixture->work, &self->demand, roofs, kb_time_of(result).middle)
               : kb_result_empty().limit;
}

/* A library may use any ISA that kbench has no probe of; a built-in variant only its own. */
static bool has_known_peak(kb_limit_probe *limit_probe, const kb_variant_run *run, kb_arithmetic kind) {
    return !run->variant->device && !kb_isa_lacks_peak(run->variant->isa, kind) &&
           !(run->variant->provider->library && kb_limit_probe_misses_isa(limit_probe, kind));
}

static kb_limit cpu_limit(const kb_case_limits *self, const kb_variant_run *run) {
    /* An L3 may take longer to admit the probe's buffer than a reading lasts, so there only the best counts.
     */
    const char *level = kb_level_for(&self->demand, self->caches);
    const bool in_l3 = level && strcmp(level, "L3") == 0;
    const bool known = has_known_peak(self->limit_probe, run, self->demand.arithmetic);
    return limit_under(
        self, run,
        (kb_roofs){known ? roof_of(self, self->gflops, false) : 0, roof_of(self, self->gbps, in_l3)});
}

static double highest_share(const kb_case_limits *self) {
    const kb_case_run *case_run = self->fixture->case_run;
    double highest = 0;
    for (size_t i = 0; i < case_run->run_count; i++) {
        const kb_variant_run *run = &case_run->runs[i];
        if (kb_run_passes(run)) {
            highest = fmax(highest, cpu_limit(self, run).share);
        }
    }
    return highest;
}

/* A kernel that beats the probes shows that they were disturbed, or too short for a unit that is slow to
 * wake, or else that the model is wrong. Higher readings count then, and they get as long again as the slices
 * took, with samples of each length. */
static void read_on_while_beaten(kb_case_limits *self) {
    const double start = kb_now_seconds(), timing_seconds = self->fixture->sampled_seconds;
    while (highest_share(self) > 1 && self->readings_beaten < self->gflops.count) {
        self->readings_beaten++;
    }
    for (int i = 0; highest_share(self) > 1 && !self->limit_probe->broken; i++) {
        const double spent = kb_now_seconds() - start;
        const bool enough = highest_share(self) > MOST_PLAUSIBLE_SHARE
                                ? i >= LEAST_EXTRA_READINGS && spent >= timing_seconds
                                : spent >= fmin(timing_seconds, PLAUSIBLE_EXTRA_SECONDS);
        if (enough) {
            return;
        }
        take_reading(self, 1 << i % SAMPLE_LENGTHS);
        self->readings_beaten++;
    }
}

/* Not through the case run, which would hold a failure against the variant. */
static kb_limit device_limit(const kb_case_limits *self, kb_variant_run *run) {
    kb_case_run *case_run = self->fixture->case_run;
    cJSON *request = cJSON_CreateObject();
    cJSON_AddStringToObject(request, "op", "roofs");
    cJSON_AddStringToObject(request, "type", kb_arithmetic_names[self->demand.arithmetic]);
    cJSON_AddNumberToObject(request, "read", self->demand.read);
    cJSON_AddNumberToObject(request, "written", self->demand.written);
    cJSON_AddNumberToObject(request, "gathered_from", self->demand.gathered_from);
    cJSON_AddBoolToObject(request, "cold", self->demand.cold);
    const kb_reply reply = kb_pool_ask(case_run->pool, run->variant->provider, case_run->threads, request,
                                       DEVICE_TIMEOUT_SECONDS);
    const kb_roofs roofs = {kb_json_number(reply.body, "gflops", 0), kb_json_number(reply.body, "gbps", 0)};
    if (reply.outcome != KB_REPLY_OK && reply.outcome != KB_REPLY_SKIP) {
        /* A device's error may outlast the call that met it. */
        kb_case_run_retire(case_run, run->variant->provider);
        kb_note("%s has no limit for %s: %s", run->variant->name, case_run->id, reply.reason);
    }
    cJSON_Delete(reply.body);
    return limit_under(self, run, roofs);
}

void kb_case_limits_record(kb_case_limits *self, bool final) {
    kb_case_run *case_run = self->fixture->case_run;
    if (final) {
        read_on_while_beaten(self);
    }
    const char *level = kb_level_for(&self->demand, self->caches);
    for (size_t i = 0; i < case_run->run_count; i++) {
        kb_variant_run *run = &case_run->runs[i];
        kb_result *result = &run->result;
        if (result->time.sample_count && saving_of(self, run) > 1) {
            kb_strings_add_once(
                &result->allowances,
                "does fewer operations than its GFLOP/s counts, and its limit allows for that");
        }
        free(result->limit.level);
        result->limit = final && result->device && result->time.sample_count ? device_limit(self, run)
                                                                             : cpu_limit(self, run);
        if (!isnan(result->limit.share)) {
            result->limit.level = kb_copy(result->device ? "device" : level);
        }
    }
    if (level && self->gbps.count) {
        kb_limit_table_want(self->limit_probe, level, case_run->threads);
    }
}

/* The standard count is only a guess, which a gather or a search beats honestly. */
static bool counts_operations(const kb_fixture *fixture) {
    const kb_placement *placement = &fixture->case_run->placement;
    double guess = 0;
    for (int i = 0; i < placement->count; i++) {
        guess = fmax(guess, (double)kb_tensor_elements(&placement->tensors[i]));
    }
    return !kb_plugin_family_of(fixture->case_run->problem->family) || fixture->work.operations != guess;
}

/* Three products of bf16 halves can stand in for one of a wider type. */
static double best_peak(kb_limit_probe *limit_probe, kb_arithmetic kind, int threads, double stretch) {
    const double own = kb_limit_probe_roof(limit_probe, kind, threads, stretch);
    const bool splits =
        stretch != KB_RECENT_READING && (kind == KB_ARITHMETIC_F32 || kind == KB_ARITHMETIC_F16);
    return splits ? fmax(own, kb_limit_probe_roof(limit_probe, KB_ARITHMETIC_BF16, threads, stretch) / 3)
                  : own;
}

bool kb_check_speed(kb_fixture *fixture, kb_limit_probe *limit_probe, kb_variant_run *run, double ns) {
    kb_case_run *case_run = fixture->case_run;
    /* An emulator's instructions have no fixed order of speed, and a user's zeros may be skipped. */
    if (!kb_run_passes(run) || run->variant->device || case_run->pool->emulated ||
        !counts_operations(fixture) || kb_dataset_has_given_inputs(&case_run->data)) {
        return true;
    }
    const kb_arithmetic kind = demand_of(fixture).arithmetic;
    const double gflops = (isnan(run->operations) ? fixture->work.operations : run->operations) / ns;
    kb_pool_rest(case_run->pool);
    double peak = best_peak(limit_probe, kind, case_run->threads, KB_RECENT_READING);
    for (int i = 0; i < LEAST_EXTRA_READINGS && gflops > IMPOSSIBLE_SHARE * peak; i++) {
        /* On a busy machine, a probe's threads may never run at once. */
        peak = fmax(peak, case_run->threads * best_peak(limit_probe, kind, 1, 1 << i % SAMPLE_LENGTHS));
    }
    kb_limit_probe_rest(limit_probe);
    if (!(gflops > IMPOSSIBLE_SHARE * peak) || !has_known_peak(limit_probe, run, kind)) {
        return true;
    }
    char *message =
        kb_format("runs at %.3g times the peak of this machine's best ISA (%.0f against %.0f GFLOP/s), "
                  "so it can't be doing the work; an algorithm that saves operations gives its count "
                  "in kb_variant's `operations`",
                  gflops / peak, gflops, peak);
    run->timeable = false;
    kb_case_run_fail(
        case_run, run,
        (kb_finding){.kind = KB_FAILURE_TOO_FAST, .message = message, .symptom = kb_copy("over the peak")});
    return false;
}
