/* One variant being timed on one case. `run` and `ab` differ only in how they order these steps. */
#ifndef KB_MEASURE_TIMED_VARIANT_H
#define KB_MEASURE_TIMED_VARIANT_H

#include "measure/slice.h"

typedef struct kb_series {
    double *items;
    size_t count;
} kb_series;

/* Starts as zeros, but for its variant run. */
typedef struct kb_timed_variant {
    kb_variant_run *run;
    kb_pace pace;
    int64_t slices; /* that it has in its bench's present visit */
    kb_samples samples;
    kb_series prepare_ns; /* of each start, if it took any time to speak of */
    double started_ns;    /* the latest of those, or 0 */
    pid_t kept_in;        /* the worker in which it stays prepared while its fixture is suspended, or 0 */
    bool has_own_threads; /* beyond the case's */
    kb_series unseen_ns;  /* how much longer each call on new values took than one on known values */
    uint64_t last_hash;   /* of its outputs in the latest of those calls */
} kb_timed_variant;

void kb_timed_variant_free(kb_timed_variant *self);

/* Each step needs an open fixture, and is false as kb_time_slice is. */

/* Unless it is prepared: prepares it, makes its first calls, and finds its pace if it has none. */
bool kb_timed_variant_start(kb_timed_variant *self, kb_fixture *fixture);
/* Before its fixture is suspended: releases it, unless it can safely stay prepared beside other cases. A cost
 * that comes only every so many calls then still comes. */
void kb_timed_variant_suspend(kb_timed_variant *self, kb_fixture *fixture);
/* Before that fixture is opened again. */
void kb_timed_variant_wake(kb_timed_variant *self, const kb_fixture *fixture);
/* Adds a slice on the ordinary values to its samples. Its last call may be judged, even if the plan doesn't
 * ask.
 */
bool kb_timed_variant_sample(kb_timed_variant *self, kb_fixture *fixture, kb_slice_plan plan);
/* Times it on values that it has never seen, more often if it seems slower on them than in its slices from
 * `first_slice` on, and puts the ordinary values back. Whether it is judged on them is left to chance, but
 * for the one time that `judged` is set. */
bool kb_timed_variant_try_unseen(kb_timed_variant *self, kb_fixture *fixture, size_t first_slice,
                                 bool judged);

/* Its mean on the ordinary values; what new ones add to that, if it is clearly much, or else 0; and the sum.
 */
double kb_timed_variant_usual(const kb_timed_variant *self);
kb_interval kb_timed_variant_unseen_cost(const kb_timed_variant *self);
double kb_timed_variant_mean(const kb_timed_variant *self);

/* Sets the `slow_values` of a started timed variant's result, and may leave it released. False as
 * kb_time_slice is.
 */
bool kb_time_value_classes(kb_timed_variant *self, kb_fixture *fixture);

#endif
