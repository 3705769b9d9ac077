/* Races an old variant against a new one until the verdict is clear or the time is up. */
#ifndef KB_MEASURE_DUEL_H
#define KB_MEASURE_DUEL_H

#include "check/trial.h"
#include "measure/verdict.h"

typedef struct kb_duel {
    kb_entry *sides[2]; /* old, then new; of different providers */
    double allowance;   /* seconds; without --time, a slow case takes no more than this */
    /* The outcome: */
    kb_decision decision;
    double ns[2]; /* each side's median time of a call */
    size_t pairs;
    double seconds;
} kb_duel;

/* Call it between kb_timing_begin and kb_timing_end. If a side fails, its entry says so, and there is no
 * outcome. */
void kb_duel_run(kb_trial *trial, kb_duel *duel, kb_rule rule);

#endif
