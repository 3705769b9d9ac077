/* What every timed comparison is made of: variants that take turns on the same pages and CPUs. */
#ifndef KB_MEASURE_TURN_H
#define KB_MEASURE_TURN_H

#include "check/trial.h"

/* How an entry spends one turn. */
typedef struct kb_pace {
    int64_t untimed_calls, calls;
    double call_ns;      /* the least so far */
    double turn_seconds; /* all of it, with what happens outside the clock */
} kb_pace;

/* Moves this thread to the workers' CPUs, and puts ordinary inputs on fresh pages there, placed to suit
 * every timeable entry. Call kb_timing_end in any case. */
bool kb_timing_begin(kb_trial *trial);
void kb_timing_end(kb_trial *trial);
/* Moves a small case's tensors to other pages, while nothing is prepared. In an L2 that is indexed by
 * physical address, one set of pages may crowd out one file's code and spare another's, in every process
 * alike. */
bool kb_timing_change_pages(kb_trial *trial);

/* Each is false, with the entry no longer timeable, if the variant fails or the run is interrupted. Other
 * entries of its worker then have to be prepared again. */
bool kb_timing_prepare(kb_trial *trial, kb_entry *entry);
/* Finds how many calls fill a slice. */
bool kb_find_pace(kb_trial *trial, kb_entry *entry, kb_pace *pace);
bool kb_take_turn(kb_trial *trial, kb_entry *entry, kb_pace *pace, double *ns_per_call);

/* How much other memory is read before a cold call. */
int64_t kb_evict_bytes(const kb_host *host);

#endif
