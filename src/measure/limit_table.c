#include "measure/limit_table.h"

#include <math.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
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
