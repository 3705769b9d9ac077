#include "measure/limit_table.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "limits/peaks.h"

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

void kb_limit_table_want(kb_prober *prober, const char *level, int threads) {
    const double bytes = bytes_for(level, kb_prober_caches(prober, threads), &prober->pool.host);
    if (bytes > 0) {
        cJSON *key = cJSON_CreateObject();
        kb_json_add_text(key, "level", level);
        cJSON_AddNumberToObject(key, "bytes", bytes);
        cJSON_AddNumberToObject(key, "threads", threads);
        kb_prober_row(prober, "bandwidth", key);
    }
}

static void measure_bandwidths(kb_prober *prober) {
    cJSON *rows = cJSON_GetObjectItemCaseSensitive(prober->limits, "bandwidth");
    for (cJSON *row = rows->child, *next = NULL; row; row = next) {
        const kb_traffic reading = {.read = kb_json_number(row, "bytes", 0)};
        kb_row_raise(row, "gbps",
                     kb_prober_bandwidth(prober, reading, (int)kb_json_whole(row, "threads", 1), 1));
        next = row->next;
        if (!kb_json_get(row, "gbps")) {
            cJSON_Delete(cJSON_DetachItemViaPointer(rows, row));
        }
    }
}

static void survey_threads(kb_prober *prober, int threads) {
    const cJSON *isas = kb_prober_isas(prober), *isa = NULL;
    cJSON_ArrayForEach (isa, isas) {
        for (int kind = KB_ARITHMETIC_F32; kind < KB_ARITHMETIC_COUNT && cJSON_IsString(isa); kind++) {
            kb_prober_peak(prober, isa->valuestring, (kb_arithmetic)kind, threads, 1);
        }
    }
    for (size_t i = 0; i < KB_COUNT(levels); i++) {
        kb_limit_table_want(prober, levels[i], threads);
    }
}

static void measure_whole_table(kb_prober *prober) {
    const double start = kb_now_seconds();
    for (int i = 0; i < MOST_REPEATS && kb_now_seconds() - start < REPEAT_SECONDS; i++) {
        survey_threads(prober, 1);
        if (prober->pool.host.all_threads > 1) {
            survey_threads(prober, prober->pool.host.all_threads);
        }
        measure_bandwidths(prober);
    }
}

void kb_limit_table_finish(kb_prober *prober, bool whole, cJSON *machine) {
    (whole ? measure_whole_table : measure_bandwidths)(prober);
    kb_prober_rest(prober);
    const cJSON *list = NULL;
    cJSON_ArrayForEach (list, prober->limits) {
        if (list->child) {
            cJSON_AddItemToObject(machine, "limits", cJSON_Duplicate(prober->limits, true));
            return;
        }
    }
}
