#include "run/shard.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "check/case_run.h"
#include "family/calls.h"
#include "family/field.h"
#include "model/coverage.h"

/* What timing a few variants adds to any case. It is fixed, so that every command splits a spec alike. */
static const uint64_t TIMING_NS = 300000000;

bool kb_shard_parse(const char *text, kb_shard *shard, kb_error *error) {
    const char *slash = strchr(text, '/');
    char *first = kb_format("%.*s", slash ? (int)(slash - text) : 0, text);
    int64_t index = 0, count = 0;
    const bool parsed =
        slash && kb_parse_whole(first, &index, error) && kb_parse_whole(slash + 1, &count, error);
    free(first);
    if (!parsed) {
        return KB_FAIL(error, KB_EXIT_USAGE, "\"%s\" is not I/N, such as 2/8 for the second of eight", text);
    }
    if (count < 1 || count > KB_MAX_SHARDS) {
        return KB_FAIL(error, KB_EXIT_USAGE, "in %s, the number of shards must be from 1 to %d", text,
                       KB_MAX_SHARDS);
    }
    if (index < 1 || index > count) {
        return KB_FAIL(error, KB_EXIT_USAGE,
                       "there is no shard %s: they go from 1/%" PRId64 " to %" PRId64 "/%" PRId64, text,
                       count, count, count);
    }
    *shard = (kb_shard){.index = (size_t)index, .count = (size_t)count};
    return true;
}

/* In whole numbers, which no compiler or ISA rounds its own way. The cap keeps sums of them in range. */
static uint64_t check_ns(const kb_case *problem) {
    const kb_work work =
        kb_case_is_huge(problem) ? (kb_work){0} : kb_family_work(problem->family, problem->values);
    return 3000000 + 2 * (uint64_t)fmin(fmax(work.operations, 0), 1e13) +
           30 * (uint64_t)fmin(fmax(work.bytes, 0), 1e12);
}

double kb_check_cost(const kb_case *problem) {
    return (double)check_ns(problem) * 1e-9;
}

typedef struct job {
    size_t place;
    uint64_t cost;
} job;

static int costliest_first(const void *left, const void *right) {
    const job *a = left, *b = right;
    return a->cost != b->cost ? (a->cost < b->cost) - (a->cost > b->cost)
                              : (a->place > b->place) - (a->place < b->place);
}

/* The costliest case that is left goes to the shard with the least so far. Returns each case's shard. */
static size_t *deal(const kb_cases *cases, size_t shards) {
    job *jobs = kb_alloc(cases->count, sizeof *jobs);
    for (size_t i = 0; i < cases->count; i++) {
        jobs[i] = (job){i, check_ns(&cases->items[i]) + TIMING_NS};
    }
    qsort(jobs, cases->count, sizeof *jobs, costliest_first);
    size_t *owners = kb_alloc(cases->count, sizeof *owners);
    uint64_t *loads = kb_alloc(shards, sizeof *loads);
    for (size_t i = 0; i < cases->count; i++) {
        size_t lightest = 0;
        for (size_t other = 1; other < shards; other++) {
            lightest = loads[other] < loads[lightest] ? other : lightest;
        }
        loads[lightest] += jobs[i].cost;
        owners[jobs[i].place] = lightest + 1;
    }
    free(loads);
    free(jobs);
    return owners;
}

static uint64_t hash_case(uint64_t hash, const kb_case *problem, size_t owner) {
    char *id = kb_case_id(problem);
    char *line = kb_format("%zu %s %.17g %s\n%s\n", owner, id, problem->count,
                           problem->name ? problem->name : "", problem->spec ? problem->spec : "");
    hash = kb_hash(hash, line, strlen(line));
    free(line);
    free(id);
    return hash;
}

void kb_shard_keep(kb_shard *shard, kb_cases *cases) {
    if (shard->count == 0) {
        return;
    }
    size_t *owners = deal(cases, shard->count);
    shard->all_cases = cases->count;
    shard->fingerprint = KB_HASH_START;
    shard->places = kb_alloc(cases->count, sizeof *shard->places);
    cases->count = 0;
    for (size_t i = 0; i < shard->all_cases; i++) {
        shard->fingerprint = hash_case(shard->fingerprint, &cases->items[i], owners[i]);
        if (owners[i] == shard->index) {
            shard->places[cases->count] = i;
            cases->items[cases->count++] = cases->items[i];
        } else {
            kb_case_free(&cases->items[i]);
        }
    }
    free(owners);
    if (cases->count == 0) {
        kb_note("shard %zu/%zu is empty: the whole run has only %zu case%s", shard->index, shard->count,
                shard->all_cases, kb_plural((double)shard->all_cases));
    }
}

size_t kb_shard_place(const kb_shard *shard, size_t kept) {
    return shard->count ? shard->places[kept] : kept;
}

size_t kb_shards_in_use(const kb_shard *shard) {
    return shard->count ? (size_t)fmin((double)shard->count, (double)shard->all_cases) : 1;
}

cJSON *kb_shard_json(const kb_shard *shard) {
    if (shard->count == 0) {
        return NULL;
    }
    char fingerprint[17];
    snprintf(fingerprint, sizeof fingerprint, "%016" PRIx64, shard->fingerprint);
    cJSON *json = kb_must(cJSON_CreateObject());
    cJSON_AddNumberToObject(json, "index", (double)shard->index);
    cJSON_AddNumberToObject(json, "count", (double)shard->count);
    cJSON_AddNumberToObject(json, "cases", (double)shard->all_cases);
    kb_json_add_text(json, "fingerprint", fingerprint);
    return json;
}

void kb_shard_free(kb_shard *shard) {
    free(shard->places);
    shard->places = NULL;
}
