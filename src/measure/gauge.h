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

/* Runs the probes of every timeable entry once. They leave their own data in the caches. */
void kb_gauge_read(kb_gauge *self);
/* Whether another reading would keep the probes to their share of the time so far. */
bool kb_gauge_is_due(const kb_gauge *self);

#endif
