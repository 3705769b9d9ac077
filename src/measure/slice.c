#include "measure/slice.h"

#include <math.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
#include "check/pass.h"
#include "kbench/sizes.h"

/* What a switch of workers costs the next call is lost in a call this long, so none is spent on it. */
static const double LONG_CALL_NS = 50e6;
/* Reading the clock takes a three-hundredth of this. */
static const double LEAST_LAP_NS = 10e3;

enum {
    MOST_LAPS = 100,
    MOST_PACE_STEPS = 8,
    PACE_GROWTH = 16, /* at most, a step, as one short reading may be far off */
};

/* An L3 guards what it has against a stream: on Zen 3, twice the caches' size left about half of a tensor in
 * them, and four times next to none. The largest get only twice, or emptying them would take too long. */
int64_t kb_evict_bytes(const kb_host *host) {
    const int64_t least = 128 << 20, plenty = 400 << 20, caches = host->l2_bytes + host->l3_bytes;
    return kb_max(kb_max(least, 2 * caches), kb_min(4 * caches, plenty));
}

static cJSON *request_for(kb_fixture *fixture, kb_variant_run *run, kb_slice_plan plan) {
    const kb_case_run *case_run = fixture->case_run;
    const int64_t calls = plan.untimed_calls + plan.laps * plan.calls_per_lap;
    cJSON *request = kb_case_run_request(run, "time");
    kb_json_add_whole(request, "untimed_calls", plan.untimed_calls);
    kb_json_add_whole(request, "laps", plan.laps);
    kb_json_add_whole(request, "calls", plan.calls_per_lap);
    /* All variants walk through the sets together. On its own count, each would repeat the sets that the one
     * before it had just brought into the cache. */
    kb_json_add_whole(request, "first_set", fixture->sets_used);
    fixture->sets_used += calls;
    kb_json_add_whole(request, "evict_bytes",
                      case_run->problem->cold ? kb_evict_bytes(&case_run->pool->host) : 0);
    kb_json_add_whole(request, "spoil", kb_random_between(&fixture->secret, 1, INT32_MAX));
    cJSON_AddBoolToObject(request, "as_placed", plan.as_placed);
    if (run->variant->device) {
        cJSON_AddBoolToObject(request, "upload", run->placements != fixture->placements);
        run->placements = fixture->placements;
        cJSON_AddBoolToObject(request, "download", plan.judged);
    }
    return request;
}

static void add_slice(kb_samples *samples, const cJSON *answer, kb_slice_plan plan) {
    const kb_slice slice = {(double)(plan.laps * plan.calls_per_lap),
                            kb_json_number(answer, "clocked_ns", NAN),
                            kb_json_number(answer, "ns", NAN),
                            kb_json_number(answer, "least_ns", NAN),
                            kb_json_number(answer, "most_ns", NAN),
                            kb_json_number(answer, "median_lap_ns", NAN) * (double)plan.laps,
                            kb_json_number(answer, "crowding", 0)};
    KB_APPEND(samples->slices, samples->count, slice);
    samples->calls += slice.calls;
    samples->laps += (double)plan.laps;
    const cJSON *slowest = kb_json_get(answer, "slowest"), *lap = NULL;
    cJSON_ArrayForEach (lap, slowest) {
        KB_APPEND(samples->slowest_ns, samples->slowest_count, lap->valuedouble / (double)plan.calls_per_lap);
    }
}

/* Any variant that the worker has run may have moved its threads. The blame is laid in a fresh one, which the
 * failure has just brought about. */
static bool is_pardoned(kb_fixture *fixture, kb_variant_run *run) {
    kb_result *result = &run->result;
    if (fixture->fresh_workers || result->status != KB_STATUS_FAIL ||
        result->failure.kind != KB_FAILURE_EXTRA_CPUS) {
        return false;
    }
    fixture->fresh_workers = true;
    kb_failure_free(&result->failure);
    result->status = KB_STATUS_PASS;
    return true;
}

bool kb_time_slice(kb_fixture *fixture, kb_variant_run *run, kb_slice_plan plan, kb_samples *samples,
                   kb_slice_result *result) {
    kb_case_run *case_run = fixture->case_run;
    double timeout = 4 * case_run->timeout + 15 * case_run->settings->slice;
    if (case_run->problem->cold) {
        /* Emptying the caches is no part of a call, however short --timeout is. */
        timeout += (double)kb_evict_bytes(&case_run->pool->host) / 2e7 +
                   (run->variant->device ? KB_DRIVER_SECONDS : 0);
    }
    cJSON *answer = kb_case_run_ask(case_run, run, request_for(fixture, run, plan), timeout);
    const double ns = kb_json_number(answer, "ns", 0), calls = (double)(plan.laps * plan.calls_per_lap);
    *result = (kb_slice_result){ns / calls, kb_json_number(answer, "least_ns", 0) / calls,
                                kb_json_flag(answer, "spoilt"), kb_json_whole(answer, "threads", 0)};
    if (!answer && is_pardoned(fixture, run)) {
        return false;
    }
    run->timeable = answer && (!kb_run_passes(run) || kb_judge_stray(case_run, run, answer));
    if (run->timeable && samples) {
        add_slice(samples, answer, plan);
        fixture->sampled_seconds += ns * 1e-9;
    }
    cJSON_Delete(answer);
    return run->timeable;
}

/* Work outside the clock may stretch a slice to twice its length, and no further. */
static double calls_in(const kb_pace *pace, double seconds) {
    return seconds * 1e9 / fmax(pace->call_ns, (pace->call_ns + pace->outside_ns) / 2);
}

static double draw_share(kb_fixture *fixture) {
    return (double)(kb_random_next(&fixture->secret) >> 11) * 0x1p-53;
}

kb_slice_plan kb_plan_slice(kb_fixture *fixture, const kb_variant_run *run, const kb_pace *pace,
                            double seconds) {
    if (fixture->case_run->problem->cold) {
        return KB_ONE_CALL;
    }
    const double usual = fmax(calls_in(pace, seconds), pace->untimed_calls ? 1.5 : 0);
    const double calls = fmax(1, round(usual * (0.75 + draw_share(fixture) / 2)));
    /* A device is kept busy by queueing all of them. */
    const double lap = run->variant->device ? calls : fmax(LEAST_LAP_NS / pace->call_ns, usual / MOST_LAPS);
    const double laps = fmax(1, floor(calls / ceil(lap)));
    return (kb_slice_plan){pace->untimed_calls, (int64_t)laps, (int64_t)(calls / laps), false, false};
}

double kb_slice_seconds(const kb_pace *pace, double seconds) {
    const double calls = fmax(calls_in(pace, seconds), pace->untimed_calls ? 1.5 : 1);
    return (calls + (double)pace->untimed_calls) * (pace->call_ns + pace->outside_ns) * 1e-9;
}

bool kb_find_pace(kb_fixture *fixture, kb_variant_run *run, double first_call_ns, kb_pace *pace) {
    const kb_case_run *case_run = fixture->case_run;
    const double slice_ns = case_run->settings->slice * 1e9;
    *pace = (kb_pace){.call_ns = fmin(first_call_ns, run->call_seconds * 1e9)};
    if (pace->call_ns > fmax(LONG_CALL_NS, slice_ns)) {
        return true;
    }
    /* Until a slice is long enough to hide the request. */
    kb_slice_plan plan = KB_ONE_CALL;
    for (int step = 0; step < MOST_PACE_STEPS; step++) {
        const double start = kb_now_seconds(), calls = (double)plan.calls_per_lap;
        kb_slice_result result;
        if (!kb_time_slice(fixture, run, plan, NULL, &result)) {
            return false;
        }
        pace->call_ns = result.call_ns;
        const double elapsed_ns = (kb_now_seconds() - start) * 1e9;
        pace->outside_ns = fixture->works_between_calls || run->variant->device
                               ? fmax(0, elapsed_ns / calls - pace->call_ns)
                               : 0;
        const double wanted = calls_in(pace, case_run->settings->slice / 4);
        if (wanted < 2 * calls || case_run->problem->cold) {
            break;
        }
        plan.calls_per_lap = (int64_t)fmin(wanted, PACE_GROWTH * calls);
    }
    /* Nothing of a case that streams stays in cache from call to call, so an untimed one would warm nothing.
     */
    const kb_host *host = &case_run->pool->host;
    const bool streams =
        fixture->work.bytes > (double)(host->l3_bytes + host->l2_bytes) && pace->call_ns > slice_ns;
    pace->untimed_calls = !case_run->problem->cold && !streams && pace->call_ns < LONG_CALL_NS;
    return true;
}
