/* Timed calls, and what has to happen around them outside the clock. */
#ifndef KB_WORKER_STOPWATCH_H
#define KB_WORKER_STOPWATCH_H

#include <stddef.h>

#include "base/error.h"
#include "base/system.h"
#include "worker/own_time.h"
#include "worker/slot.h"

/* Empties the caches by reading other memory. Flushing by address would miss a kernel's packed weights. */

typedef struct kb_evictor {
    char *buffer;
    size_t bytes;
} kb_evictor;

bool kb_evictor_reserve(kb_evictor *evictor, size_t bytes, kb_error *error);
/* Reads the buffer on each of the CPUs, since each has caches of its own. */
void kb_evict(const kb_evictor *evictor, kb_cpu_list cpus);

typedef struct kb_stopwatch {
    kb_cpu_list cpus; /* the worker's own, as it started */
    kb_evictor evictor;
    kb_stretch stretch;
    int64_t clock_cost_ns; /* measured on first use */
} kb_stopwatch;

void kb_stopwatch_init(kb_stopwatch *watch);
/* Answers a `time` request. */
kb_answer kb_stopwatch_time(kb_stopwatch *watch, kb_slot *slot, const cJSON *request, cJSON *reply,
                            kb_error *error);
/* Calls the variant's `prepare`, returns its status, and sets *ns. */
int kb_stopwatch_prepare(kb_stopwatch *watch, kb_slot *slot, int64_t *ns);

#endif
