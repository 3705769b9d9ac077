/* Empties the caches by reading other memory. Flushing by address would miss a kernel's packed weights. */
#ifndef KB_WORKER_EVICT_H
#define KB_WORKER_EVICT_H

#include <stddef.h>

#include "base/error.h"
#include "base/system.h"

typedef struct kb_evictor {
    char *buffer;
    size_t bytes;
} kb_evictor;

bool kb_evictor_reserve(kb_evictor *evictor, size_t bytes, kb_error *error);
/* Reads the buffer on each of the CPUs, since each has caches of its own. */
void kb_evict(const kb_evictor *evictor, kb_cpu_list cpus);

#endif
