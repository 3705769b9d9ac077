/* Timed calls, and what has to happen around them outside the clock. */
#ifndef KB_SERVER_STOPWATCH_H
#define KB_SERVER_STOPWATCH_H

#include "server/evict.h"
#include "server/slot.h"

typedef struct kb_stopwatch {
    kb_cpu_list cpus; /* the worker's own, as it started */
    kb_evictor evictor;
    int64_t clock_cost_ns; /* measured on first use */
    bool threads_pinned;
} kb_stopwatch;

typedef struct kb_lap {
    int64_t untimed_calls, calls;
    int64_t evict_bytes; /* above 0: read this much other memory before each call */
    int64_t ns;          /* the result: the time of all timed calls */
} kb_lap;

void kb_stopwatch_init(kb_stopwatch *watch);
kb_answer kb_stopwatch_time(kb_stopwatch *watch, kb_slot *slot, kb_lap *lap, kb_error *error);

#endif
