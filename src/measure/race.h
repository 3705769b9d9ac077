/* Times the variants of one case against each other. */
#ifndef KB_MEASURE_RACE_H
#define KB_MEASURE_RACE_H

#include "check/trial.h"
#include "measure/prober.h"

/* Gives every timeable entry of a checked trial its time and rates, its speed-up over `baseline`, and its
 * limit. */
void kb_race(kb_trial *trial, const char *baseline, kb_prober *prober);

#endif
