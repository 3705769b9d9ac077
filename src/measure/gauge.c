#include "measure/gauge.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "family/calls.h"
#include "limits/peaks.h"
#include "measure/limit_table.h"
#include "registry.h"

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

static kb_demand demand_of(const kb_bench *bench) {
    const kb_trial *trial = bench->trial;
    bool given_indices = false;
    for (int i = 0; i < trial->stage.count; i++) {
        given_indices =
            given_indices || (trial->problem->inputs[i] && trial->stage.tensors[i].timing_sets > 0);
    }
    return kb_demand_of(bench->work, trial->stage.tensors, trial->stage.count, trial->problem->cold,
                        given_indices);
}

void kb_gauge_open(kb_gauge *self, const kb_bench *bench, kb_prober *prober) {
    *self = (kb_gauge){.bench = bench,
                       .prober = prober,
                       .demand = demand_of(bench),
                       .caches = kb_prober_caches(prober, bench->trial->threads)};
}

void kb_gauge_close(kb_gauge *self) {
    free(self->gflops.items);
    free(self->gbps.items);
}

static void add_reading(kb_series *readings, double value) {
    if (!isnan(value)) {
        KB_APPEND(readings->items, readings->count, value);
    }
}

static void take_reading(kb_gauge *self, double stretch) {
    const kb_trial *trial = self->bench->trial;
    const double start = kb_now_seconds();
    kb_pool_rest(trial->pool);
    add_reading(&self->gflops,
                kb_prober_roof(self->prober, self->demand.arithmetic, trial->threads, stretch));
    if (self->gflops.count) {
        const kb_traffic traffic = kb_traffic_for(&self->demand, self->caches);
        add_reading(&self->gbps, kb_prober_bandwidth(self->prober, traffic, trial->threads, stretch));
    }
    kb_prober_rest(self->prober);
    self->seconds_spent += kb_now_seconds() - start;
}

void kb_gauge_read(kb_gauge *self) {
    const kb_trial *trial = self->bench->trial;
    for (size_t i = 0; i < trial->entry_count; i++) {
        if (trial->entries[i].timeable && !trial->entries[i].result.device &&
            (self->gflops.count < LEAST_READINGS ||
             self->seconds_spent <= SHARE_OF_TIME * self->bench->sampled_seconds)) {
            take_reading(self, KB_RECENT_READING);
            return;
        }
    }
}

/* The median, since the clock speed moves during a run, and moves the times with it. 0 if there is none. */
static double roof_of(const kb_gauge *self, kb_series readings, bool best) {
    double *sorted = kb_sorted(readings.items, readings.count);
    const size_t place = (best ? readings.count : readings.count / 2) + self->readings_beaten;
    const double roof = readings.count ? sorted[place < readings.count ? place : readings.count - 1] : 0;
    free(sorted);
    return roof;
}

/* Its share is NAN without a time or either roof. */
static kb_limit limit_under(const kb_gauge *self, const kb_result *result, kb_roofs roofs) {
    return result->time.sample_count && roofs.gflops > 0 && roofs.gbps > 0
               ? kb_limit_of(self->bench->work, &self->demand, roofs, kb_time_of(result).middle)
               : kb_result_empty().limit;
}

/* Only a library can use an ISA that kbench has no probe of. */
static bool has_known_peak(kb_prober *prober, const kb_entry *entry, kb_arithmetic kind) {
    return !entry->offer->device && !(entry->offer->provider->library && kb_prober_misses_isa(prober, kind));
}

static kb_limit cpu_limit(const kb_gauge *self, const kb_entry *entry) {
    /* An L3 may take longer to admit the probe's buffer than a reading lasts, so there only the best counts.
     */
    const char *level = kb_level_for(&self->demand, self->caches);
    const bool in_l3 = level && strcmp(level, "L3") == 0;
    const bool known = has_known_peak(self->prober, entry, self->demand.arithmetic);
    return limit_under(
        self, &entry->result,
        (kb_roofs){known ? roof_of(self, self->gflops, false) : 0, roof_of(self, self->gbps, in_l3)});
}

static double highest_share(const kb_gauge *self) {
    const kb_trial *trial = self->bench->trial;
    double highest = 0;
    for (size_t i = 0; i < trial->entry_count; i++) {
        const kb_entry *entry = &trial->entries[i];
        if (kb_entry_stands(entry) && isnan(entry->operations)) {
            highest = fmax(highest, cpu_limit(self, entry).share);
        }
    }
    return highest;
}

/* A kernel that beats the probes shows that they were disturbed, or too short for a unit that is slow to
 * wake, or else that the model is wrong. Higher readings count then, and they get as long again as the slices
 * took, with samples of each length. */
static void read_on_while_beaten(kb_gauge *self) {
    const double start = kb_now_seconds(), race_seconds = self->bench->sampled_seconds;
    while (highest_share(self) > 1 && self->readings_beaten < self->gflops.count) {
        self->readings_beaten++;
    }
    for (int i = 0; highest_share(self) > 1 && !self->prober->broken; i++) {
        const double spent = kb_now_seconds() - start;
        const bool enough = highest_share(self) > MOST_PLAUSIBLE_SHARE
                                ? i >= LEAST_EXTRA_READINGS && spent >= race_seconds
                                : spent >= fmin(race_seconds, PLAUSIBLE_EXTRA_SECONDS);
        if (enough) {
            return;
        }
        take_reading(self, 1 << i % SAMPLE_LENGTHS);
        self->readings_beaten++;
    }
}

/* Not through the trial, which would hold a failure against the variant. */
static kb_limit device_limit(const kb_gauge *self, kb_entry *entry) {
    kb_trial *trial = self->bench->trial;
    cJSON *request = cJSON_CreateObject();
    cJSON_AddStringToObject(request, "op", "roofs");
    cJSON_AddStringToObject(request, "type", kb_arithmetic_names[self->demand.arithmetic]);
    cJSON_AddNumberToObject(request, "read", self->demand.read);
    cJSON_AddNumberToObject(request, "written", self->demand.written);
    cJSON_AddNumberToObject(request, "gathered_from", self->demand.gathered_from);
    cJSON_AddBoolToObject(request, "cold", self->demand.cold);
    const kb_reply reply =
        kb_pool_ask(trial->pool, entry->offer->provider, trial->threads, request, DEVICE_TIMEOUT_SECONDS);
    const kb_roofs roofs = {kb_json_number(reply.body, "gflops", 0), kb_json_number(reply.body, "gbps", 0)};
    if (reply.outcome != KB_REPLY_OK && reply.outcome != KB_REPLY_SKIP) {
        /* A device's error may outlast the call that met it. */
        kb_trial_retire(trial, entry->offer->provider);
        kb_note("%s has no limit for %s: %s", entry->offer->name, trial->id, reply.reason);
    }
    cJSON_Delete(reply.body);
    return limit_under(self, &entry->result, roofs);
}

void kb_gauge_record(kb_gauge *self, bool final) {
    kb_trial *trial = self->bench->trial;
    if (final) {
        read_on_while_beaten(self);
    }
    const char *level = kb_level_for(&self->demand, self->caches);
    for (size_t i = 0; i < trial->entry_count; i++) {
        kb_entry *entry = &trial->entries[i];
        kb_result *result = &entry->result;
        free(result->limit.level);
        result->limit = final && result->device && result->time.sample_count ? device_limit(self, entry)
                                                                             : cpu_limit(self, entry);
        if (!isnan(result->limit.share)) {
            result->limit.level = kb_copy(result->device ? "device" : level);
        }
    }
    if (level && self->gbps.count) {
        kb_limit_table_want(self->prober, level, trial->threads);
    }
}

/* The standard count is only a guess, which a gather or a search beats honestly. */
static bool counts_operations(const kb_bench *bench) {
    const kb_stage *stage = &bench->trial->stage;
    double guess = 0;
    for (int i = 0; i < stage->count; i++) {
        guess = fmax(guess, (double)kb_tensor_elements(&stage->tensors[i]));
    }
    return !kb_guest_of(bench->trial->problem->family) || bench->work.operations != guess;
}

/* Three products of bf16 halves can stand in for one of a wider type. */
static double best_peak(kb_prober *prober, kb_arithmetic kind, int threads, double stretch) {
    const double own = kb_prober_roof(prober, kind, threads, stretch);
    const bool splits =
        stretch != KB_RECENT_READING && (kind == KB_ARITHMETIC_F32 || kind == KB_ARITHMETIC_F16);
    return splits ? fmax(own, kb_prober_roof(prober, KB_ARITHMETIC_BF16, threads, stretch) / 3) : own;
}

bool kb_check_speed(kb_bench *bench, kb_prober *prober, kb_entry *entry, double ns) {
    kb_trial *trial = bench->trial;
    /* An emulator's instructions have no fixed order of speed, and a user's zeros may be skipped. */
    if (!kb_entry_stands(entry) || entry->offer->device || trial->pool->emulated ||
        !counts_operations(bench) || kb_dataset_has_given_inputs(&trial->data)) {
        return true;
    }
    const kb_arithmetic kind = demand_of(bench).arithmetic;
    const double gflops = (isnan(entry->operations) ? bench->work.operations : entry->operations) / ns;
    kb_pool_rest(trial->pool);
    double peak = best_peak(prober, kind, trial->threads, KB_RECENT_READING);
    for (int i = 0; i < LEAST_EXTRA_READINGS && gflops > IMPOSSIBLE_SHARE * peak; i++) {
        /* On a busy machine, a probe's threads may never run at once. */
        peak = fmax(peak, trial->threads * best_peak(prober, kind, 1, 1 << i % SAMPLE_LENGTHS));
    }
    kb_prober_rest(prober);
    if (!(gflops > IMPOSSIBLE_SHARE * peak) || !has_known_peak(prober, entry, kind)) {
        return true;
    }
    char *message =
        kb_format("runs at %.3g times the peak of this machine's best ISA (%.0f against %.0f GFLOP/s), "
                  "so it can't be doing the work; an algorithm that saves operations gives its count "
                  "in kb_variant's `operations`",
                  gflops / peak, gflops, peak);
    entry->timeable = false;
    kb_trial_fail(
        trial, entry,
        (kb_finding){.kind = KB_FAILURE_TOO_FAST, .message = message, .symptom = kb_copy("over the peak")});
    return false;
}
