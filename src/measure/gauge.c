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

static const double SHARE_OF_TIME = 0.06;
/* A share beyond this calls the model wrong, so it takes more readings to stand. */
static const double MOST_PLAUSIBLE_SHARE = 1.05, PLAUSIBLE_EXTRA_SECONDS = 0.5;
static const double DEVICE_TIMEOUT_SECONDS = 60;
enum {
    READINGS_BETWEEN = 3, /* at most, and each with enough rounds around it that no median notices */
    LEAST_ROUNDS_APART = 8,
    MOST_READINGS_AFTER = 3,
    LEAST_EXTRA_READINGS = 8,
    SAMPLE_LENGTHS = 6, /* each twice the one before it */
};

static bool has_given_indices(const kb_trial *trial) {
    bool given = false;
    for (int i = 0; i < trial->stage.count; i++) {
        given = given || (trial->problem->inputs[i] && trial->stage.tensors[i].timing_sets > 0);
    }
    return given;
}

void kb_gauge_open(kb_gauge *self, kb_trial *trial, kb_prober *prober) {
    const kb_case *problem = trial->problem;
    const kb_work work = kb_family_work(problem->family, problem->values);
    *self = (kb_gauge){
        .trial = trial,
        .prober = prober,
        .work = work,
        .demand = kb_demand_of(work, trial->stage.tensors, trial->stage.count, problem->cold,
                               has_given_indices(trial)),
        .caches = kb_prober_caches(prober, trial->threads),
        .gbps = NAN,
        .gflops = kb_alloc(trial->entry_count, sizeof *self->gflops),
        .opened_at = kb_now_seconds(),
    };
    for (size_t i = 0; i < trial->entry_count; i++) {
        self->gflops[i] = NAN;
    }
}

static bool runs_on_cpus(const kb_entry *entry) {
    return entry->timeable && !entry->result.device;
}

/* NULL for the CPU's best. A library that says "scalar" only needs no more: its compiler may have vectorised.
 */
static const char *isa_to_meet(const kb_entry *entry) {
    const kb_offer *offer = entry->offer;
    return offer->isa && offer->provider->library && strcmp(offer->isa, "scalar") == 0 ? NULL : offer->isa;
}

static bool same_isa(const char *first, const char *second) {
    return first && second ? strcmp(first, second) == 0 : first == second;
}

static double read_peak(const kb_gauge *self, size_t index, double stretch) {
    const kb_entry *entries = self->trial->entries;
    const char *isa = isa_to_meet(&entries[index]);
    for (size_t i = 0; i < index; i++) {
        if (runs_on_cpus(&entries[i]) && same_isa(isa, isa_to_meet(&entries[i]))) {
            return self->gflops[i];
        }
    }
    return kb_prober_peak(self->prober, isa, self->demand.arithmetic, self->trial->threads, stretch);
}

static void take_reading(kb_gauge *self, bool with_bandwidth, double stretch) {
    const kb_trial *trial = self->trial;
    const double start = kb_now_seconds();
    bool any = false;
    kb_pool_rest(trial->pool);
    for (size_t i = 0; i < trial->entry_count; i++) {
        if (runs_on_cpus(&trial->entries[i])) {
            self->gflops[i] = fmax(self->gflops[i], read_peak(self, i, stretch));
            any = any || !isnan(self->gflops[i]);
        }
    }
    if (any && with_bandwidth) {
        const kb_traffic traffic = kb_traffic_for(&self->demand, self->caches);
        self->gbps = fmax(self->gbps, kb_prober_bandwidth(self->prober, traffic, trial->threads, stretch));
    }
    kb_prober_rest(self->prober);
    self->latest_seconds = kb_now_seconds() - start;
    self->seconds_spent += self->latest_seconds;
}

/* Whether another reading would keep the probes to their share of the time so far. */
static bool has_time(const kb_gauge *self) {
    return !self->prober->broken &&
           self->seconds_spent + self->latest_seconds < SHARE_OF_TIME * (kb_now_seconds() - self->opened_at);
}

void kb_gauge_between_rounds(kb_gauge *self, size_t round, size_t rounds) {
    const size_t apart = rounds / (READINGS_BETWEEN + 1) + 1;
    if (apart >= LEAST_ROUNDS_APART && round > 0 && round % apart == 0 && has_time(self)) {
        /* A turn's untimed call fills L2 again, but an L3 can take dozens of calls to let the tensors back
         * in. */
        const kb_traffic traffic = kb_traffic_for(&self->demand, self->caches);
        take_reading(self, traffic.read + traffic.written <= self->caches.l2, 1);
    }
}

void kb_gauge_after_rounds(kb_gauge *self) {
    take_reading(self, true, 1);
    for (int i = 1; i < MOST_READINGS_AFTER && has_time(self); i++) {
        take_reading(self, true, 1);
    }
}

/* Its share is NAN without a time or either roof. */
static kb_limit limit_under(const kb_gauge *self, const kb_result *result, kb_roofs roofs) {
    return result->time.sample_count && roofs.gflops > 0 && roofs.gbps > 0
               ? kb_limit_of(self->work, &self->demand, roofs, result->time.median_ns)
               : kb_result_empty().limit;
}

static kb_limit cpu_limit(const kb_gauge *self, size_t index) {
    return limit_under(self, &self->trial->entries[index].result,
                       (kb_roofs){self->gflops[index], self->gbps});
}

static double highest_share(const kb_gauge *self) {
    double highest = 0;
    for (size_t i = 0; i < self->trial->entry_count; i++) {
        highest = fmax(highest, cpu_limit(self, i).share);
    }
    return highest;
}

/* A kernel that beats the probes shows that they were disturbed, or too short for a unit that is slow to
 * wake, or else that the model is wrong. They get as long again as the race took, with samples of each
 * length. */
static void read_on_while_beaten(kb_gauge *self) {
    const double start = kb_now_seconds(), race_seconds = start - self->opened_at;
    for (int i = 0; highest_share(self) > 1 && !self->prober->broken; i++) {
        const double spent = kb_now_seconds() - start;
        const bool enough = highest_share(self) > MOST_PLAUSIBLE_SHARE
                                ? i >= LEAST_EXTRA_READINGS && spent >= race_seconds
                                : spent >= fmin(race_seconds, PLAUSIBLE_EXTRA_SECONDS);
        if (enough) {
            return;
        }
        take_reading(self, true, 1 << i % SAMPLE_LENGTHS);
    }
}

/* Not through the trial, which would hold a failure against the variant. */
static kb_limit device_limit(const kb_gauge *self, kb_entry *entry) {
    cJSON *request = cJSON_CreateObject();
    cJSON_AddStringToObject(request, "op", "roofs");
    cJSON_AddStringToObject(request, "type", kb_arithmetic_names[self->demand.arithmetic]);
    cJSON_AddNumberToObject(request, "read", self->demand.read);
    cJSON_AddNumberToObject(request, "written", self->demand.written);
    cJSON_AddNumberToObject(request, "gathered_from", self->demand.gathered_from);
    cJSON_AddBoolToObject(request, "cold", self->demand.cold);
    const kb_reply reply = kb_pool_ask(self->trial->pool, entry->offer->provider, self->trial->threads,
                                       request, DEVICE_TIMEOUT_SECONDS);
    const kb_roofs roofs = {kb_json_number(reply.body, "gflops", 0), kb_json_number(reply.body, "gbps", 0)};
    if (reply.outcome != KB_REPLY_OK && reply.outcome != KB_REPLY_SKIP) {
        /* A device's error may outlast the call that met it. */
        kb_trial_retire(self->trial, entry->offer->provider);
        kb_note("%s has no limit for %s: %s", entry->offer->name, self->trial->id, reply.reason);
    }
    cJSON_Delete(reply.body);
    return limit_under(self, &entry->result, roofs);
}

void kb_gauge_close(kb_gauge *self) {
    read_on_while_beaten(self);
    const char *level = kb_level_for(&self->demand, self->caches);
    for (size_t i = 0; i < self->trial->entry_count; i++) {
        kb_entry *entry = &self->trial->entries[i];
        kb_result *result = &entry->result;
        result->limit =
            result->device && result->time.sample_count ? device_limit(self, entry) : cpu_limit(self, i);
        if (!isnan(result->limit.share)) {
            result->limit.level = kb_copy(result->device ? "device" : level);
        }
    }
    if (level && !isnan(self->gbps)) {
        kb_limit_table_want(self->prober, level, self->trial->threads);
    }
    free(self->gflops);
}
