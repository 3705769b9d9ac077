#include "measure/roofline.h"

#include <math.h>

#include "tensor/layout.h"

/* Near a cache's size, what stays in it depends on where the pages lie and on the order of the accesses. The
 * probe is given the benefit of that doubt. */
static const double PROBE_SHARE = 0.75;
/* For each CPU: it fits any L1, and a pass is long enough to hide its own start. */
static const double LEAST_BYTES = 16 << 10;
/* Taken for a level that the system doesn't name. A container may name none, and many Arm servers leave out
 * the cache that all cores share. */
static const double UNKNOWN_L2_BYTES = 2 << 20, UNKNOWN_L3_BYTES = 32 << 20;

kb_demand kb_demand_of(kb_work work, const kb_tensor *tensors, int tensor_count, bool cold,
                       bool given_indices) {
    double written = 0, updated = 0;
    for (int i = 0; i < tensor_count; i++) {
        const double bytes = (double)kb_tensor_bytes(&tensors[i]);
        written += tensors[i].access & KB_WRITE ? bytes : 0;
        updated += tensors[i].access == KB_READ_WRITE ? bytes : 0;
    }
    kb_demand demand = {
        .read = fmax(0, work.bytes - written - updated),
        .written = written > 0 ? written * fmin(1, work.bytes / (written + updated)) : 0,
        .gathered_from = given_indices && work.gathered_from > 0 ? 1 : work.gathered_from,
        .arithmetic = work.arithmetic > KB_ARITHMETIC_DEFAULT && work.arithmetic <= KB_ARITHMETIC_COMPARE64
                          ? work.arithmetic
                          : kb_dtypes[tensor_count ? tensors[0].type : KB_F32].arithmetic,
        .cold = cold,
    };
    if (demand.gathered_from > 0 && cold) {
        /* Only the first read of a byte misses. This many differ, among draws with replacement. */
        demand.read = -demand.gathered_from * expm1(-demand.read / demand.gathered_from);
        demand.gathered_from = 0;
    } else if (demand.gathered_from > 0) {
        /* Its output may stay in a nearer cache than its reads come from. */
        demand.written = 0;
    }
    return demand;
}

double kb_beyond_caches(kb_caches caches) {
    return 4 * (caches.l1 + (caches.l2 > 0 ? caches.l2 : UNKNOWN_L2_BYTES * caches.cpus) +
                (caches.l3 > 0 ? caches.l3 : UNKNOWN_L3_BYTES));
}

static double footprint(const kb_demand *demand) {
    return demand->gathered_from > 0 ? demand->gathered_from : demand->read + demand->written;
}

kb_traffic kb_traffic_for(const kb_demand *demand, kb_caches caches) {
    const double moved = demand->read + demand->written, least = LEAST_BYTES * caches.cpus;
    const double wanted = footprint(demand) * (demand->cold ? 1 : PROBE_SHARE);
    const double bytes = fmax(least, fmin(wanted, kb_beyond_caches(caches)));
    const double written = moved > 0 ? round(bytes * demand->written / moved) : 0;
    return (kb_traffic){.read = round(bytes) - written,
                        .written = written,
                        .zigzag = demand->gathered_from > 0 && bytes > fmax(least, caches.l1),
                        .cold = demand->cold};
}

const char *kb_level_for(const kb_demand *demand, kb_caches caches) {
    const double bytes = demand->cold ? INFINITY : footprint(demand);
    if (caches.l1 + caches.l2 + caches.l3 == 0 && !demand->cold) {
        return NULL;
    }
    return bytes <= caches.l1 ? "L1" : bytes <= caches.l2 ? "L2" : bytes <= caches.l3 ? "L3" : "memory";
}

kb_limit kb_limit_of(kb_work work, const kb_demand *demand, kb_roofs roofs, double ns) {
    const double moved = demand->read + demand->written;
    const double computing = work.operations / roofs.gflops, moving = moved / roofs.gbps;
    return (kb_limit){.share = fmax(computing, moving) / ns,
                      .bound_by = computing > moving ? KB_RESOURCE_ARITHMETIC : KB_RESOURCE_MEMORY,
                      .gflops = roofs.gflops,
                      .gbps = moved > 0 ? roofs.gbps * work.bytes / moved : roofs.gbps};
}
