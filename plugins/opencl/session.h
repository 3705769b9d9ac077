/* What the files of the OpenCL runtime share. It needs OpenCL 1.2. */
#ifndef KB_OPENCL_SESSION_H
#define KB_OPENCL_SESSION_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "plugins/gpu/host/runtime.h"

typedef struct kb_opencl_kernel {
    struct kb_opencl_kernel *next;
    cl_kernel kernel;
    int64_t group_size; /* of its latest launch */
    uint64_t widths;    /* bit i: with that size, it has had from 2^i up to 2^(i+1) work items */
    char name[];
} kb_opencl_kernel;

/* An open device's `handle`. It lasts as long as the process. */
typedef struct kb_opencl_session {
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    kb_gpu_traits traits;
    int64_t largest_buffer;
    kb_opencl_kernel *kernels; /* built so far */
    cl_event first, last;      /* of the series under way */
} kb_opencl_session;

/* The KB_ status for what `function` returned. */
int kb_opencl_status(kb_device *device, const char *function, cl_int code);

/* Calls `function`, unless `status` already holds a failure. */
#define KB_OPENCL_TRY(status, device, function, ...) \
    ((status) = (status) != KB_OK ? (status) : kb_opencl_status(device, #function, function(__VA_ARGS__)))

#endif
