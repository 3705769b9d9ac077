/* One problem on a device: its tensors there, the state of a GPU variant, and that variant's functions. */
#ifndef KB_GPU_JOB_H
#define KB_GPU_JOB_H

#include "kbench/roofs.h"
#include "plugins/gpu/host/runtime.h"

/* A tensor's copy on the device. Guard pages don't reach there, so it lies between margins of poison, which
 * also fills the gaps between its rows. */
typedef struct kb_gpu_image {
    kb_device *device;
    const kb_gpu_buffer *buffer;
    kb_gpu_memory memory;
    int64_t span;   /* bytes from the first row's start to the last row's end */
    int64_t margin; /* bytes on either side */
    uint16_t poison;
    unsigned char *staging; /* on the host; transfers go through it a piece at a time */
} kb_gpu_image;

/* `index` is the buffer's place in its plan. Close the image in any case. */
int kb_gpu_image_open(kb_gpu_image *image, kb_device *device, const kb_gpu_buffer *buffer, int index);
int kb_gpu_image_close(kb_gpu_image *image);

/* Leaving the margins alone keeps the traces of earlier calls for the next download to find. */
int kb_gpu_image_upload(const kb_gpu_image *image, bool with_margins);
/* Copies an output to the host. KB_OUT_OF_BOUNDS or KB_INPUT_MODIFIED if anything else has changed. */
int kb_gpu_image_download(const kb_gpu_image *image);

/* Empties a device's caches, for cache=cold, by reading other memory. Start with zeros, and free `memory` in
 * the end. */
typedef struct kb_gpu_evictor {
    kb_gpu_memory memory;
    kb_gpu_launch launch;
    const void *kernel;
} kb_gpu_evictor;

/* Several times what the device's caches hold. */
int64_t kb_gpu_evict_bytes(const kb_device *device);
/* Only queues the work, which is no part of the series that follows. */
int kb_gpu_start_eviction(kb_gpu_evictor *evictor, kb_device *device);

/* What a device can do at best, as in kb_device_api. */
int kb_gpu_roofs(kb_device *device, const kb_demand *demand, kb_roofs *roofs);

typedef struct kb_gpu_job kb_gpu_job;

/* Queues one call. `place` is the call's in its series. KB_UNSUPPORTED if there is nothing to queue. */
typedef int kb_gpu_starter(const kb_gpu_job *job, const void *problem, unsigned place);

struct kb_gpu_job {
    kb_device *device;
    kb_gpu_plan plan;
    kb_gpu_image images[KB_GPU_MAX_BUFFERS];
    int image_count;
    bool margins_poisoned;
    kb_gpu_evictor evictor;
    const void *kernels[KB_GPU_MAX_LAUNCHES];
    kb_gpu_starter *start; /* the plan's launches, unless a library's variant replaces it */
    void *library;         /* for that variant */
};

extern const kb_device_api kb_gpu_api;

bool kb_gpu_supports(kb_gpu_planner *planner, const void *problem);
int kb_gpu_prepare(kb_gpu_planner *planner, const void *problem, void **state);
/* A call from within `prepare`, so that what a driver compiles in it doesn't pass for a hung kernel. */
int kb_gpu_warm_up(const void *problem, kb_gpu_job *job);
int kb_gpu_run(const void *problem, void *state);
void kb_gpu_release(void *state);

#endif
