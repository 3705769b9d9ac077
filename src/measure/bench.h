/* Times the variants of one case against each other, in visits that other cases' may come between. */
#ifndef KB_MEASURE_BENCH_H
#define KB_MEASURE_BENCH_H

#include "measure/case_limits.h"

typedef struct kb_bench {
    kb_fixture fixture;
    kb_case_limits case_limits;
    const char *baseline;
    kb_timed_variant *timed_variants; /* one for each of the case run's variant runs */
    int visits, visits_made;          /* the first is 0 until its cost is known */
    bool stays_prepared;              /* between visits */
    bool only_calls;                  /* no search for slow values, and no more samples of `prepare` */
} kb_bench;

/* How many passes a run makes over its cases. A case gets a visit in each, or in evenly spread ones if
 * setting it up takes long. */
int kb_bench_passes(const kb_settings *settings);

/* For a checked case run. The bench must not move until it is closed. If its variants are to stay prepared
 * between visits, it takes what they may need from `spare_bytes`. */
void kb_bench_open(kb_bench *self, kb_case_run *case_run, const char *baseline, kb_limit_probe *limit_probe,
                   double *spare_bytes);
void kb_bench_close(kb_bench *self);

/* Makes the visits that are due before pass `end`. Every timeable variant run's result then has its time,
 * rates, speed-up and limit so far. */
void kb_bench_run(kb_bench *self, int end);

#endif
