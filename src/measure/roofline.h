/* The model behind of_limit: what a case asks of the hardware, and the probe that answers to it. No I/O. */
#ifndef KB_MEASURE_ROOFLINE_H
#define KB_MEASURE_ROOFLINE_H

#include "kbench/family.h"
#include "model/result.h"

/* Bytes, for all of a case's CPUs together. 0 for a level that is absent or unknown. */
typedef struct kb_caches {
    double l1, l2, l3;
    int cpus;
} kb_caches;

/* What the probe of bandwidth moves in one pass, on all of those CPUs together. */
typedef struct kb_traffic {
    double read, written;
    bool zigzag, cold;
} kb_traffic;

/* `given_indices`: a user's file replaces values that the family draws afresh, so reads may fall anywhere. */
kb_demand kb_demand_of(kb_work work, const kb_tensor *tensors, int tensor_count, bool cold,
                       bool given_indices);

/* Traffic that moves at least as fast as the demand can. */
kb_traffic kb_traffic_for(const kb_demand *demand, kb_caches caches);
/* "L1", "L2", "L3" or "memory": the nearest that holds the demand's data. */
const char *kb_level_for(const kb_demand *demand, kb_caches caches);
/* Data of this size comes almost wholly from main memory. */
double kb_beyond_caches(kb_caches caches);

/* The limit of a call that took `ns`, but for its level. `roofs.gbps` is the rate at which the demand's bytes
 * move, and the limit's is in the bytes that `work` counts. */
kb_limit kb_limit_of(kb_work work, const kb_demand *demand, kb_roofs roofs, double ns);

#endif
