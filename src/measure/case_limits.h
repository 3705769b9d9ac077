/* The limit of one case, measured between its slices. All of its variants on the CPUs share it. */
#ifndef KB_MEASURE_CASE_LIMITS_H
#define KB_MEASURE_CASE_LIMITS_H

#include "measure/limit_probe.h"
#include "measure/timed_variant.h"

typedef struct kb_case_limits {
    const kb_fixture *fixture;
    kb_limit_probe *limit_probe;
    kb_demand demand;
    kb_caches caches;
    kb_series gflops, gbps; /* the readings so far */
    size_t readings_beaten; /* by a kernel, from the median up */
    double seconds_spent;
} kb_case_limits;

void kb_case_limits_open(kb_case_limits *self, const kb_fixture *fixture, kb_limit_probe *limit_probe);
void kb_case_limits_close(kb_case_limits *self);

/* Takes a reading, unless the probes have had their share of the time. */
void kb_case_limits_read(kb_case_limits *self);
/* Gives the variant runs that have a time their limits. When that is `final`, nothing may be prepared any
 * more. */
void kb_case_limits_record(kb_case_limits *self, bool final);

/* Fails a passing variant run whose calls take `ns`, if no ISA of the machine could do their work in that
 * time. False if so. */
bool kb_check_speed(kb_fixture *fixture, kb_limit_probe *limit_probe, kb_variant_run *run, double ns);

#endif
