/* One variant being timed on one case. `run` and `ab` differ only in how they order these steps. */
#ifndef KB_MEASURE_CONTENDER_H
#define KB_MEASURE_CONTENDER_H

#include "measure/turn.h"

typedef struct kb_series {
    double *items;
    size_t count;
} kb_series;

/* Starts as zeros, but for its entry. */
typedef struct kb_contender {
    kb_entry *entry;
    kb_pace pace;
    int64_t turns; /* that it has in a race's present visit */
    kb_samples samples;
    kb_series prepare_ns; /* of each start, if it took any time to speak of */
    double started_ns;    /* the latest of those, or 0 */
    pid_t kept_in;        /* the worker in which it stays prepared while its bench is suspended, or 0 */
    bool has_own_threads; /* beyond the case's */
    kb_series unseen_ns;  /* how much longer each trial call on new values took than one on known values */
    uint64_t last_hash;   /* of its outputs in the latest of those calls */
} kb_contender;

void kb_contender_free(kb_contender *self);

/* Each step needs an open bench, and is false as kb_take_turn is. */

/* Unless it is prepared: prepares it, makes its first calls, and finds its pace if it has none. */
bool kb_contender_start(kb_contender *self, kb_bench *bench);
/* Before its bench is suspended: releases it, unless it can safely stay prepared beside other cases. A cost
 * that comes only every so many calls then still comes. */
void kb_contender_suspend(kb_contender *self, kb_bench *bench);
/* Before that bench is opened again. */
void kb_contender_wake(kb_contender *self, const kb_bench *bench);
/* Adds a slice on the ordinary values to its samples. Its last call may be judged, even if the turn doesn't
 * ask.
 */
bool kb_contender_sample(kb_contender *self, kb_bench *bench, kb_turn turn);
/* Times it on values that it has never seen, more often if it seems slower on them than in its slices from
 * `first_slice` on, and puts the ordinary values back. Whether it is judged on them is left to chance, but
 * for the one time that `judged` is set. */
bool kb_contender_try_unseen(kb_contender *self, kb_bench *bench, size_t first_slice, bool judged);

/* Its mean on the ordinary values; what new ones add to that, if it is clearly much, or else 0; and the sum.
 */
double kb_contender_usual(const kb_contender *self);
kb_interval kb_contender_unseen_cost(const kb_contender *self);
double kb_contender_mean(const kb_contender *self);

#endif
