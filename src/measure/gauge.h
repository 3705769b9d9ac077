/* The limits of one case, measured beside its race. */
#ifndef KB_MEASURE_GAUGE_H
#define KB_MEASURE_GAUGE_H

#include "check/trial.h"
#include "measure/prober.h"

typedef struct kb_gauge {
    kb_trial *trial;
    kb_prober *prober;
    kb_work work;
    kb_demand demand;
    kb_caches caches;
    /* The best readings so far, or NAN. */
    double gbps;
    double *gflops; /* for each of the trial's entries */
    double opened_at, seconds_spent, latest_seconds;
} kb_gauge;

void kb_gauge_open(kb_gauge *self, kb_trial *trial, kb_prober *prober);
/* Gives the entries that were timed their limits. Nothing may be prepared any more. */
void kb_gauge_close(kb_gauge *self);

/* Both run the probes of every timeable entry: the first before a few of the rounds, and the second always.
 */
void kb_gauge_between_rounds(kb_gauge *self, size_t round, size_t rounds);
void kb_gauge_after_rounds(kb_gauge *self);

#endif
