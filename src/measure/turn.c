#include "measure/turn.h"

#include <math.h>
#include <omp.h>

#include "base/clock.h"
#include "base/json.h"
#include "kbench/sizes.h"

/* What a switch of workers costs the next call is lost in a call this long, so none is spent on it. */
static const double LONG_CALL_SECONDS = 0.05;

enum {
    MOST_PACE_STEPS = 16
};

static kb_placement common_placement(const kb_trial *trial) {
    kb_placement placement = {.position = KB_ALIGNED, .gap_pattern = KB_JUNK, .output_pattern = KB_JUNK};
    for (size_t i = 0; i < trial->entry_count; i++) {
        const kb_offer *offer = trial->entries[i].offer;
        if (trial->entries[i].timeable) {
            placement.alignment =
                offer->alignment > placement.alignment ? offer->alignment : placement.alignment;
            placement.overread = offer->overread > placement.overread ? offer->overread : placement.overread;
        }
    }
    return placement;
}

/* Set 0 is what the stage holds. A user's own inputs are restored, but never swapped for others. */
static void keep_refresh_sets(kb_trial *trial) {
    kb_stage *stage = &trial->stage;
    bool more = true;
    for (int set = 0; more; set++) {
        more = false;
        if (set > 0) {
            kb_dataset_draw_set(&trial->data, set);
        }
        for (int i = 0; i < stage->count; i++) {
            const int sets = trial->problem->inputs[i] ? stage->tensors[i].access == KB_READ_WRITE
                                                       : kb_refresh_sets(&stage->tensors[i]);
            if (set < sets) {
                kb_stage_write(stage, i, trial->data.inputs[i]);
                kb_stage_keep_set(stage, i, set);
            }
            more = more || set + 1 < sets;
        }
    }
}

/* `claim` gives the stage its share of the arena. */
static bool stage_inputs(kb_trial *trial, bool (*claim)(kb_stage *, kb_error *)) {
    kb_error error;
    trial->inputs_staged = false;
    if (!kb_dataset_fill_ordinary(&trial->data, &error) || !claim(&trial->stage, &error)) {
        kb_trial_abandon(trial, error.message);
        return false;
    }
    kb_cpus_confine(0, kb_pool_cpus(trial->pool, trial->threads));
    kb_trial_stage(trial, common_placement(trial));
    keep_refresh_sets(trial);
    /* The supervisor's own OpenMP threads must not spin beside a kernel. */
    omp_pause_resource_all(omp_pause_soft);
    return true;
}

bool kb_timing_begin(kb_trial *trial) {
    trial->check = KB_TIMING_CHECK;
    kb_pool_rest(trial->pool);
    kb_arena_clear(&trial->pool->arena);
    return stage_inputs(trial, kb_stage_open);
}

bool kb_timing_change_pages(kb_trial *trial) {
    return !kb_stage_can_advance(&trial->stage) || stage_inputs(trial, kb_stage_advance);
}

void kb_timing_end(kb_trial *trial) {
    for (size_t i = 0; i < trial->entry_count; i++) {
        kb_trial_release(trial, &trial->entries[i]);
    }
    kb_cpus_confine(0, (kb_cpu_list){trial->pool->host.cpus, trial->pool->host.cpu_count});
}

bool kb_timing_prepare(kb_trial *trial, kb_entry *entry) {
    entry->timeable = entry->slot >= 0 || kb_trial_prepare(trial, entry);
    return entry->timeable;
}

/* An L3 guards what it has against a stream: on Zen 3, twice the caches' size left about half of a tensor in
 * them, and four times next to none. The largest get only twice, or emptying them would take too long. */
int64_t kb_evict_bytes(const kb_host *host) {
    const int64_t least = 128 << 20, plenty = 400 << 20, caches = host->l2_bytes + host->l3_bytes;
    return kb_max(kb_max(least, 2 * caches), kb_min(4 * caches, plenty));
}

/* All contenders walk through the sets together. On its own count, each would repeat the sets that the one
 * before it had just brought into the cache. */
static void assign_sets(kb_trial *trial, const kb_pace *pace, cJSON *request) {
    for (int i = 0; i < trial->stage.count; i++) {
        if (trial->stage.windows[i].refresh_sets > 1) {
            kb_json_add_whole(request, "first_set", trial->sets_used);
            trial->sets_used += pace->untimed_calls + pace->calls;
            return;
        }
    }
}

bool kb_take_turn(kb_trial *trial, kb_entry *entry, kb_pace *pace, double *ns_per_call) {
    cJSON *request = kb_trial_request(entry, "time");
    kb_json_add_whole(request, "untimed_calls", pace->untimed_calls);
    kb_json_add_whole(request, "calls", pace->calls);
    assign_sets(trial, pace, request);
    double timeout = 2 * trial->timeout + 10 * trial->settings->slice;
    if (trial->problem->cold) {
        kb_json_add_whole(request, "evict_bytes", kb_evict_bytes(&trial->pool->host));
        /* Emptying the caches is no part of a call, however short --timeout is. */
        timeout +=
            (double)kb_evict_bytes(&trial->pool->host) / 2e7 + (entry->offer->device ? KB_DRIVER_SECONDS : 0);
    }
    const double start = kb_now_seconds();
    cJSON *answer = kb_trial_ask(trial, entry, request, timeout);
    pace->turn_seconds = kb_now_seconds() - start;
    *ns_per_call = kb_json_number(answer, "ns", NAN) / (double)pace->calls;
    pace->call_ns = fmin(pace->call_ns, *ns_per_call);
    entry->timeable = answer != NULL;
    cJSON_Delete(answer);
    return entry->timeable;
}

bool kb_find_pace(kb_trial *trial, kb_entry *entry, kb_pace *pace) {
    const double slice = trial->settings->slice;
    double ns = 0;
    /* The first call faults its workspace in and starts threads, so it says little about the next. */
    *pace = (kb_pace){.calls = 1, .call_ns = INFINITY};
    if (!kb_take_turn(trial, entry, pace, &ns)) {
        return false;
    }
    if (fmin(ns * 1e-9, entry->call_seconds) > fmax(LONG_CALL_SECONDS, slice)) {
        return true;
    }
    /* The least readings count, since noise only adds. Calls grow by at most 16 a step, as one short
     * reading may be far off, and the last step only confirms. */
    double outside = INFINITY;
    for (int step = 0, settled = 0; step < MOST_PACE_STEPS && settled < 2; step++) {
        if (!kb_take_turn(trial, entry, pace, &ns)) {
            return false;
        }
        const double calls = (double)pace->calls, call = pace->call_ns * 1e-9;
        /* Restoring tensors and emptying caches take time too, but may only stretch a turn so far. */
        outside = fmin(outside, fmax(0, pace->turn_seconds / calls - ns * 1e-9));
        const double wanted = fmax(1, round(slice / fmax(call, (call + outside) / 2)));
        pace->calls = (int64_t)fmin(wanted, 16 * calls);
        pace->turn_seconds = (double)pace->calls * (call + outside);
        settled += wanted < 2 * calls;
    }
    if (!trial->problem->cold && ns * 1e-9 < LONG_CALL_SECONDS) {
        pace->untimed_calls = 1;
        pace->turn_seconds += ns * 1e-9;
    }
    return true;
}
