/* One slice of a variant's timed calls: how many calls it makes, and the request that makes them. */
#ifndef KB_MEASURE_SLICE_H
#define KB_MEASURE_SLICE_H

#include "measure/fixture.h"
#include "measure/samples.h"

/* What a variant's calls have lately taken. */
typedef struct kb_pace {
    double call_ns;
    double outside_ns; /* for each call: restoring tensors, emptying caches, or transfers */
    int64_t untimed_calls;
} kb_pace;

/* A slice, and what comes before it. A lap is as many calls as share a reading of the clock. */
typedef struct kb_slice_plan {
    int64_t untimed_calls, laps, calls_per_lap;
    bool as_placed; /* on the values that are there, with no tensor restored or rotated */
    bool judged;    /* its outputs are wanted */
} kb_slice_plan;

/* What came of a slice. */
typedef struct kb_slice_result {
    double call_ns, least_call_ns;
    bool spoilt;     /* its last call seems to have left some of the outputs alone */
    int64_t threads; /* that the worker has */
} kb_slice_result;

static const kb_slice_plan KB_ONE_CALL = {.laps = 1, .calls_per_lap = 1};

/* Each is false if the variant fails or the run is interrupted. Other variant runs of its worker then have to
 * be prepared again. `samples` may be NULL. */
bool kb_time_slice(kb_fixture *fixture, kb_variant_run *run, kb_slice_plan plan, kb_samples *samples,
                   kb_slice_result *result);
/* From the time of a first call, which says little about the next unless it is long. */
bool kb_find_pace(kb_fixture *fixture, kb_variant_run *run, double first_call_ns, kb_pace *pace);

/* A slice that takes about that long. Its length is drawn at random, so that a kernel can't tell which
 * call is the last, and a periodic stall can't fall into step with the untimed calls. */
kb_slice_plan kb_plan_slice(kb_fixture *fixture, const kb_variant_run *run, const kb_pace *pace,
                            double seconds);
/* How long such slices take on average, with all that happens outside the clock. */
double kb_slice_seconds(const kb_pace *pace, double seconds);

/* How much other memory is read before a cold call. */
int64_t kb_evict_bytes(const kb_host *host);

#endif
