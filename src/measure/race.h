/* Times the variants of one case against each other. */
#ifndef KB_MEASURE_RACE_H
#define KB_MEASURE_RACE_H

#include "check/trial.h"

/* Gives every timeable entry of a checked trial its time and rates, and its speed-up over `baseline`. */
void kb_race(kb_trial *trial, const char *baseline);

#endif
