#include "measure/limit_probe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
#include "limits/peaks.h"
#include "measure/slice.h"

/* Long enough to hide the clock, and short enough to miss interrupts. */
static const double SAMPLE_SECONDS = 40e-6;
static const double TIMEOUT_SECONDS = 60;
/* A reading stays recent for this many times what it took. */
static const double RECENT_FOR = 20;

void kb_limit_probe_open(kb_limit_probe *self, const char *worker_command) {
    kb_error ignored;
    *self = (kb_limit_probe){.opened = true, .limits = cJSON_CreateObject()};
    self->broken = !kb_pool_open(&self->pool, worker_command, true, &ignored);
    cJSON_AddArrayToObject(self->limits, "arithmetic");
    cJSON_AddArrayToObject(self->limits, "bandwidth");
}

void kb_limit_probe_close(kb_limit_probe *self) {
    if (self->opened) {
        kb_pool_close(&self->pool);
        cJSON_Delete(self->limits);
        free(self->readings);
    }
}

static bool is_ready(kb_limit_probe *self) {
    kb_error ignored;
    self->broken = self->broken || kb_interrupted() ||
                   (self->pool.provider_count == 0 && !kb_pool_add_binary(&self->pool, NULL, &ignored));
    return !self->broken;
}

const cJSON *kb_limit_probe_isas(kb_limit_probe *self) {
    return is_ready(self) ? kb_json_get(self->pool.providers[0]->listing, "isas") : NULL;
}

kb_caches kb_limit_probe_caches(const kb_limit_probe *self, int threads) {
    const kb_host *host = &self->pool.host;
    const kb_cpu_list cpus = kb_pool_cpus(&self->pool, threads);
    return (kb_caches){.l1 = (double)host->l1d_bytes * kb_host_cache_count(host, cpus, 1),
                       .l2 = (double)host->l2_bytes * kb_host_cache_count(host, cpus, 2),
                       .l3 = (double)host->l3_bytes * kb_host_cache_count(host, cpus, 3),
                       .cpus = cpus.count};
}

/* The more threads, the further apart they start. */
static cJSON *request_for(const char *op, int threads, double stretch) {
    cJSON *request = cJSON_CreateObject();
    cJSON_AddStringToObject(request, "op", op);
    cJSON_AddNumberToObject(request, "seconds", SAMPLE_SECONDS * fmax(stretch, sqrt(threads)));
    return request;
}

/* Frees `request`. The answer is NULL unless it is good. */
static cJSON *ask(kb_limit_probe *self, cJSON *request, int threads) {
    if (!is_ready(self)) {
        cJSON_Delete(request);
        return NULL;
    }
    const kb_reply reply = kb_pool_ask(&self->pool, self->pool.providers[0],
                                       kb_pool_cpus(&self->pool, threads).count, request, TIMEOUT_SECONDS);
    if (reply.outcome == KB_REPLY_OK) {
        return reply.body;
    }
    cJSON_Delete(reply.body);
    /* A smaller probe may yet find memory. */
    self->broken = reply.outcome != KB_REPLY_ERROR;
    if (reply.outcome == KB_REPLY_DIED || reply.outcome == KB_REPLY_TIMED_OUT) {
        kb_note("no more limits are measured, since a probe failed: it %s", reply.reason);
    }
    return NULL;
}

static bool has_members(const cJSON *row, const cJSON *key) {
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, key) {
        if (!cJSON_Compare(member, kb_json_get(row, member->string), true)) {
            return false;
        }
    }
    return true;
}

cJSON *kb_limit_probe_row(kb_limit_probe *self, const char *list, cJSON *key) {
    cJSON *rows = cJSON_GetObjectItemCaseSensitive(self->limits, list), *row = NULL;
    cJSON_ArrayForEach (row, rows) {
        if (has_members(row, key)) {
            cJSON_Delete(key);
            return row;
        }
    }
    cJSON_AddItemToArray(rows ? rows : cJSON_AddArrayToObject(self->limits, list), key);
    return key;
}

void kb_row_raise(cJSON *row, const char *name, double value) {
    if (value > kb_json_number(row, name, 0)) {
        cJSON_DeleteItemFromObjectCaseSensitive(row, name);
        cJSON_AddNumberToObject(row, name, value);
    }
}

static cJSON *peak_key(const char *isa, kb_arithmetic kind) {
    cJSON *key = cJSON_CreateObject();
    kb_json_add_text(key, "isa", isa);
    kb_json_add_text(key, "type", kb_arithmetic_names[kind]);
    return key;
}

static void note_unprobed(kb_limit_probe *self, const char *isa, kb_arithmetic kind) {
    const int known = cJSON_GetArraySize(kb_json_get(self->limits, "unprobed"));
    kb_limit_probe_row(self, "unprobed", peak_key(isa, kind));
    if (cJSON_GetArraySize(kb_json_get(self->limits, "unprobed")) > known) {
        kb_note("a library, which may use %s for %s, gets no share of the limit, since kbench has no probe "
                "of that peak",
                isa, kb_arithmetic_names[kind]);
    }
}

double kb_limit_probe_peak(kb_limit_probe *self, const char *isa, kb_arithmetic kind, int threads,
                           double stretch) {
    cJSON *request = request_for("peak", threads, stretch);
    kb_json_add_text(request, "isa", isa);
    kb_json_add_text(request, "type", kb_arithmetic_names[kind]);
    cJSON *answer = ask(self, request, threads);
    const double gflops = kb_json_number(answer, "gflops", 0);
    const char *unprobed = kb_json_string(answer, "unprobed", NULL);
    if (unprobed) {
        note_unprobed(self, unprobed, kind);
        self->misses_isa[kind] = true;
    }
    if (gflops > 0 && !(unprobed && isa)) {
        cJSON *key = peak_key(isa ? isa : kb_json_string(answer, "isa", "scalar"), kind);
        cJSON_AddNumberToObject(key, "threads", threads);
        kb_row_raise(kb_limit_probe_row(self, "arithmetic", key), "gflops", gflops);
    }
    cJSON_Delete(answer);
    return gflops > 0 ? gflops : NAN;
}

static double read_bandwidth(kb_limit_probe *self, kb_traffic traffic, int threads, double stretch) {
    cJSON *request = request_for("stream", threads, stretch);
    kb_json_add_whole(request, "read", (int64_t)traffic.read);
    kb_json_add_whole(request, "written", (int64_t)traffic.written);
    cJSON_AddBoolToObject(request, "zigzag", traffic.zigzag);
    kb_json_add_whole(request, "evict_bytes", traffic.cold ? kb_evict_bytes(&self->pool.host) : 0);
    cJSON *answer = ask(self, request, threads);
    const double gbps = kb_json_number(answer, "gbps", 0);
    cJSON_Delete(answer);
    return gbps > 0 ? gbps : NAN;
}

static bool is_alike(const kb_reading *first, const kb_reading *second) {
    const kb_traffic a = first->traffic, b = second->traffic;
    return first->kind == second->kind && first->threads == second->threads && a.zigzag == b.zigzag &&
           a.cold == b.cold &&
           fabs(a.read - b.read) + fabs(a.written - b.written) <= 0.05 * (a.read + a.written);
}

static double take_reading(kb_limit_probe *self, kb_reading wanted, double stretch) {
    const double start = kb_now_seconds();
    size_t place = self->reading_count;
    for (size_t i = 0; i < self->reading_count; i++) {
        if (self->readings[i].recent_until < start) {
            place = i;
        } else if (stretch == KB_RECENT_READING && is_alike(&self->readings[i], &wanted)) {
            return self->readings[i].value;
        }
    }
    wanted.value = wanted.kind ? kb_limit_probe_peak(self, NULL, wanted.kind, wanted.threads, stretch)
                               : read_bandwidth(self, wanted.traffic, wanted.threads, stretch);
    wanted.recent_until = start + RECENT_FOR * (kb_now_seconds() - start);
    if (place == self->reading_count) {
        KB_APPEND(self->readings, self->reading_count, wanted);
    }
    self->readings[place] = wanted;
    return wanted.value;
}

double kb_limit_probe_roof(kb_limit_probe *self, kb_arithmetic kind, int threads, double stretch) {
    return take_reading(self, (kb_reading){.kind = kind, .threads = threads}, stretch);
}

double kb_limit_probe_bandwidth(kb_limit_probe *self, kb_traffic traffic, int threads, double stretch) {
    return take_reading(self, (kb_reading){.traffic = traffic, .threads = threads}, stretch);
}

bool kb_limit_probe_misses_isa(const kb_limit_probe *self, kb_arithmetic kind) {
    return self->misses_isa[kind];
}

void kb_limit_probe_rest(kb_limit_probe *self) {
    kb_pool_rest(&self->pool);
}

/* The whole table is gone through again while there is time, as a neighbour may have been busy at first. */
static const double REPEAT_SECONDS = 1.2;
enum {
    MOST_REPEATS = 4
};

static const char *const levels[] = {"L1", "L2", "L3", "memory"};

/* Well inside the level, and well beyond the one before it. 0 if there is no such level. */
static double bytes_for(const char *level, kb_caches caches, const kb_host *host) {
    const double sizes[] = {caches.l1 / 2, caches.l2 / 2,
                            caches.l3 > 0 ? caches.l2 + fmin(caches.l3 / 2, 7 * caches.l2) : 0,
                            fmin(kb_beyond_caches(caches), (double)host->available_bytes / 4)};
    for (size_t i = 0; i < KB_COUNT(levels); i++) {
        if (strcmp(level, levels[i]) == 0) {
            return floor(sizes[i]);
        }
    }
    return 0;
}

void kb_limit_table_want(kb_limit_probe *limit_probe, const char *level, int threads) {
    const double bytes =
        bytes_for(level, kb_limit_probe_caches(limit_probe, threads), &limit_probe->pool.host);
    if (bytes > 0) {
        cJSON *key = cJSON_CreateObject();
        kb_json_add_text(key, "level", level);
        cJSON_AddNumberToObject(key, "bytes", bytes);
        cJSON_AddNumberToObject(key, "threads", threads);
        kb_limit_probe_row(limit_probe, "bandwidth", key);
    }
}

static void measure_bandwidths(kb_limit_probe *limit_probe) {
    cJSON *rows = cJSON_GetObjectItemCaseSensitive(limit_probe->limits, "bandwidth");
    for (cJSON *row = rows->child, *next = NULL; row; row = next) {
        const kb_traffic reading = {.read = kb_json_number(row, "bytes", 0)};
        kb_row_raise(
            row, "gbps",
            kb_limit_probe_bandwidth(limit_probe, reading, (int)kb_json_whole(row, "threads", 1), 1));
        next = row->next;
        if (!kb_json_get(row, "gbps")) {
            cJSON_Delete(cJSON_DetachItemViaPointer(rows, row));
        }
    }
}

static void survey_threads(kb_limit_probe *limit_probe, int threads) {
    const cJSON *isas = kb_limit_probe_isas(limit_probe), *isa = NULL;
    cJSON_ArrayForEach (isa, isas) {
        for (int kind = KB_ARITHMETIC_F32; kind < KB_ARITHMETIC_COUNT && cJSON_IsString(isa); kind++) {
            kb_limit_probe_peak(limit_probe, isa->valuestring, (kb_arithmetic)kind, threads, 1);
        }
    }
    for (size_t i = 0; i < KB_COUNT(levels); i++) {
        kb_limit_table_want(limit_probe, levels[i], threads);
    }
}

static void measure_whole_table(kb_limit_probe *limit_probe) {
    const double start = kb_now_seconds();
    for (int i = 0; i < MOST_REPEATS && kb_now_seconds() - start < REPEAT_SECONDS; i++) {
        survey_threads(limit_probe, 1);
        if (limit_probe->pool.host.all_threads > 1) {
            survey_threads(limit_probe, limit_probe->pool.host.all_threads);
        }
        measure_bandwidths(limit_probe);
    }
}

void kb_limit_table_finish(kb_limit_probe *limit_probe, bool whole, cJSON *machine) {
    (whole ? measure_whole_table : measure_bandwidths)(limit_probe);
    kb_limit_probe_rest(limit_probe);
    const cJSON *list = NULL;
    cJSON_ArrayForEach (list, limit_probe->limits) {
        if (list->child) {
            cJSON_AddItemToObject(machine, "limits", cJSON_Duplicate(limit_probe->limits, true));
            return;
        }
    }
}
