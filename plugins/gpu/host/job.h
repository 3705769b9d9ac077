/* One problem on a device: the state of a GPU variant, and that variant's functions. */
#ifndef KB_GPU_JOB_H
#define KB_GPU_JOB_H

#include "plugins/gpu/host/evictor.h"
#include "plugins/gpu/host/image.h"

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
