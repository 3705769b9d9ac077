/* Times the variants of one case against each other, in visits that other cases' may come between. */
#ifndef KB_MEASURE_RACE_H
#define KB_MEASURE_RACE_H

#include "measure/gauge.h"

typedef struct kb_race {
    kb_bench bench;
    kb_gauge gauge;
    const char *baseline;
    kb_contender *contenders; /* one for each of the trial's entries */
    int visits, visits_made;  /* the first is 0 until its cost is known */
    bool stays_prepared;      /* between visits */
} kb_race;

/* How many passes a run makes over its cases. A case gets a visit in each, or in evenly spread ones if
 * setting it up takes long. */
int kb_race_passes(const kb_settings *settings);

/* For a checked trial. The race must not move until it is closed. If its variants are to stay prepared
 * between visits, it takes what they may need from `spare_bytes`. */
void kb_race_open(kb_race *self, kb_trial *trial, const char *baseline, kb_prober *prober,
                  double *spare_bytes);
void kb_race_close(kb_race *self);

/* Makes the visits that are due before pass `end`. Every timeable entry's result then has its time, rates,
 * speed-up and limit so far. */
void kb_race_run(kb_race *self, int end);

#endif
