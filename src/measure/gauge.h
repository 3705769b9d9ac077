/* The limit of one case, measured between its slices. All of its variants on the CPUs share it. */
#ifndef KB_MEASURE_GAUGE_H
#define KB_MEASURE_GAUGE_H

#include "measure/contender.h"
#include "measure/prober.h"

typedef struct kb_gauge {
    const kb_bench *bench;
    kb_prober *prober;
    kb_demand demand;
    kb_caches caches;
    kb_series gflops, gbps; /* the readings so far */
    size_t readings_beaten; /* by a kernel, from the median up */
    double seconds_spent;
} kb_gauge;

void kb_gauge_open(kb_gauge *self, const kb_bench *bench, kb_prober *prober);
void kb_gauge_close(kb_gauge *self);

/* Takes a reading, unless the probes have had their share of the time. */
void kb_gauge_read(kb_gauge *self);
/* Gives the entries that have a time their limits. When that is `final`, nothing may be prepared any more. */
void kb_gauge_record(kb_gauge *self, bool final);

/* Fails a passing entry whose calls take `ns`, if no ISA of the machine could do their work in that time.
 * False if so. */
bool kb_check_speed(kb_bench *bench, kb_prober *prober, kb_entry *entry, double ns);

#endif
