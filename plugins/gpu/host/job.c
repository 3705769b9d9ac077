#include "plugins/gpu/host/job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

int kb_gpu_fail(kb_device *device, int status, const char *format, ...) {
    if (!device->message[0]) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(device->message, sizeof device->message, format, arguments);
        va_end(arguments);
    }
    return status;
}

static int start_launches(const kb_gpu_job *job, const void *problem, unsigned place) {
    (void)problem;
    int status = job->plan.launch_count ? KB_OK : KB_UNSUPPORTED;
    for (int i = 0; i < job->plan.launch_count && status == KB_OK; i++) {
        const kb_gpu_launch *launch = &job->plan.launches[i];
        void *tensors[KB_GPU_MAX_BUFFERS] = {0};
        for (int b = 0; b < launch->buffer_count; b++) {
            tensors[b] = launch->buffers[b] < 0 ? NULL : job->images[launch->buffers[b]].memory.tensor;
        }
        status = kb_gpu_start_kernel(job->device, job->kernels[i], launch, tensors,
                                     place & kb_gpu_place(i, job->plan.launch_count));
    }
    return status;
}

static int time_calls(const void *problem, void *state, int64_t calls, double *ns) {
    const kb_gpu_job *job = state;
    int status = KB_OK;
    for (int64_t i = 0; i < calls && status == KB_OK; i++) {
        status = job->start(job, problem, kb_gpu_place(i, calls));
    }
    return status == KB_OK ? kb_gpu_finish(job->device, ns) : status;
}

int kb_gpu_run(const void *problem, void *state) {
    double ignored = 0;
    const int status = time_calls(problem, state, 1, &ignored);
    return status == KB_UNSUPPORTED ? KB_OK : status;
}

static int upload(const void *problem, void *state, const void *tensor) {
    (void)problem;
    kb_gpu_job *job = state;
    int status = KB_OK;
    for (int i = 0; i < job->image_count && status == KB_OK; i++) {
        if (!tensor || tensor == job->plan.buffers[i].host) {
            status = kb_gpu_image_upload(&job->images[i], !job->margins_poisoned);
        }
    }
    job->margins_poisoned = job->margins_poisoned || !tensor;
    return status;
}

static int download(const void *problem, void *state) {
    (void)problem;
    const kb_gpu_job *job = state;
    int finding = KB_OK;
    for (int i = 0; i < job->image_count; i++) {
        const int status = kb_gpu_image_download(&job->images[i]);
        if (status != KB_OK && status != KB_OUT_OF_BOUNDS && status != KB_INPUT_MODIFIED) {
            return status;
        }
        finding = finding == KB_OK ? status : finding;
    }
    return finding;
}

/* The call is queued while this still runs, so its launch costs it little. An empty problem has no call that
 * would wait for this. */
static int evict(const void *problem, void *state) {
    (void)problem;
    kb_gpu_job *job = state;
    return job->image_count > 0 ? kb_gpu_start_eviction(&job->evictor, job->device) : KB_OK;
}

const kb_device_api kb_gpu_api = {
    .size = sizeof kb_gpu_api,
    .describe = kb_gpu_describe,
    .open = kb_gpu_open,
    .upload = upload,
    .download = download,
    .time = time_calls,
    .roofs = kb_gpu_roofs,
    .evict = evict,
};

bool kb_gpu_supports(kb_gpu_planner *planner, const void *problem) {
    /* No device is at hand here. `prepare` declines what the chosen one is too small for. */
    static const kb_gpu_traits usual = {.compute_units = 64, .local_bytes = 48 << 10, .largest_group = 1024};
    return planner(problem, &usual, &(kb_gpu_plan){0});
}

int kb_gpu_warm_up(const void *problem, kb_gpu_job *job) {
    const int status = upload(problem, job, NULL);
    /* What this call does to the margins must show again in one that is judged. */
    job->margins_poisoned = false;
    return status == KB_OK ? kb_gpu_run(problem, job) : status;
}

static int open_job(kb_gpu_job *job, kb_gpu_planner *planner, const void *problem) {
    const kb_gpu_traits traits = kb_gpu_traits_of(job->device);
    if (!planner(problem, &traits, &job->plan)) {
        return kb_gpu_fail(job->device, KB_UNSUPPORTED,
                           "the device's work groups or local memory are too small for this case");
    }
    int status = KB_OK;
    for (int i = 0; i < job->plan.buffer_count && status == KB_OK; i++) {
        status = kb_gpu_image_open(&job->images[job->image_count++], job->device, &job->plan.buffers[i], i);
    }
    bool warm_up = false;
    for (int i = 0; i < job->plan.launch_count && status == KB_OK; i++) {
        bool compiles_late = false;
        status = kb_gpu_find_kernel(job->device, &job->plan.launches[i], &job->kernels[i], &compiles_late);
        warm_up = warm_up || compiles_late;
    }
    return status == KB_OK && warm_up ? kb_gpu_warm_up(problem, job) : status;
}

int kb_gpu_prepare(kb_gpu_planner *planner, const void *problem, void **state) {
    kb_gpu_job *job = calloc(1, sizeof *job);
    if (!job) {
        return KB_NO_MEMORY;
    }
    job->device = *state;
    job->start = start_launches;
    const int status = open_job(job, planner, problem);
    if (status == KB_OK) {
        *state = job;
    } else {
        kb_gpu_release(job);
    }
    return status;
}

/* A failure here is told by the message that it leaves. */
void kb_gpu_release(void *state) {
    kb_gpu_job *job = state;
    for (int i = 0; i < job->image_count; i++) {
        kb_gpu_image_close(&job->images[i]);
    }
    if (job->evictor.memory.whole) {
        kb_gpu_free(job->device, &job->evictor.memory);
    }
    free(job);
}
