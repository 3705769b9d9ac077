/* Empties a device's caches, for cache=cold, by reading other memory. */
#ifndef KB_GPU_EVICTOR_H
#define KB_GPU_EVICTOR_H

#include "plugins/gpu/host/runtime.h"

/* Start with zeros, and free `memory` in the end. */
typedef struct kb_gpu_evictor {
    kb_gpu_memory memory;
    kb_gpu_launch launch;
    const void *kernel;
} kb_gpu_evictor;

/* Several times what the device's caches hold. */
int64_t kb_gpu_evict_bytes(const kb_device *device);
/* Only queues the work, which is no part of the series that follows. */
int kb_gpu_start_eviction(kb_gpu_evictor *evictor, kb_device *device);

#endif
