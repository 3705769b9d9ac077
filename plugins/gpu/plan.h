/* How one problem runs on a GPU: which tensors go there, and which kernels are launched on them.
 * Making a plan calls no API, so the OpenCL and CUDA plugins share it. */
#ifndef KB_GPU_PLAN_H
#define KB_GPU_PLAN_H

#include "kbench.h"

enum {
    KB_GPU_MAX_BUFFERS = 8,
    KB_GPU_MAX_LAUNCHES = 4,
    KB_GPU_MAX_ARGUMENT_BYTES = 768, /* OpenCL promises 1,024 with the pointers */
};

/* What a plan may know of the device. */
typedef struct kb_gpu_traits {
    int64_t compute_units, local_bytes, largest_group;
} kb_gpu_traits;

/* `batches` of `rows` of `row_bytes`; a dense tensor is one row. On the host, only the rows may be touched.
 * On the device, what lies between and around them is poison, and is checked after a call. */
typedef struct kb_gpu_buffer {
    const char *name; /* the tensor's, for messages */
    void *host;       /* NULL for scratch, and while `supports` is being asked */
    bool written;
    int64_t batches, rows, row_bytes;
    int64_t host_row_stride, host_batch_stride;     /* in bytes */
    int64_t device_row_stride, device_batch_stride; /* in bytes */
} kb_gpu_buffer;

/* A kernel takes a pointer for each of `buffers`, and then one struct by value. */
typedef struct kb_gpu_launch {
    const char *kernel;
    int64_t groups[3];
    int64_t group_size;
    int buffers[KB_GPU_MAX_BUFFERS]; /* indices into the plan's, or -1 for a null pointer */
    int buffer_count;
    _Alignas(8) unsigned char arguments[KB_GPU_MAX_ARGUMENT_BYTES];
    size_t argument_bytes;
} kb_gpu_launch;

/* One call is all of the launches, in order. An empty problem has none. */
typedef struct kb_gpu_plan {
    kb_gpu_buffer buffers[KB_GPU_MAX_BUFFERS];
    int buffer_count;
    kb_gpu_launch launches[KB_GPU_MAX_LAUNCHES];
    int launch_count;
} kb_gpu_plan;

/* Fills a zeroed plan for the family's problem struct. False if no kernel takes the case. */
typedef bool kb_gpu_planner(const void *problem, const kb_gpu_traits *traits, kb_gpu_plan *plan);

kb_gpu_planner kb_gpu_plan_binary, kb_gpu_plan_gemm, kb_gpu_plan_conv2d;

#endif
