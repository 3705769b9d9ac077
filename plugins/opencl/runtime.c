/* gpu/host/runtime.h for OpenCL 1.2. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugins/gpu/host/runtime.h"
#include "plugins/gpu/kernels.h"

typedef struct built_kernel {
    struct built_kernel *next;
    cl_kernel kernel;
    int64_t group_size; /* of its latest launch */
    uint64_t widths;    /* bit i: with that size, it has had from 2^i up to 2^(i+1) work items */
    char name[];
} built_kernel;

/* An open device's `handle`. It lasts as long as the process. */
typedef struct device_session {
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    kb_gpu_traits traits;
    int64_t largest_buffer;
    built_kernel *kernels; /* built so far */
    cl_event first, last;  /* of the series under way */
} device_session;

#define NAMED(code) \
    { code, #code }

/* Those that a sound program can meet. Others are given by number. */
static const struct {
    cl_int code;
    const char *name;
} error_names[] = {
    NAMED(CL_DEVICE_NOT_AVAILABLE),
    NAMED(CL_COMPILER_NOT_AVAILABLE),
    NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
    NAMED(CL_OUT_OF_RESOURCES),
    NAMED(CL_OUT_OF_HOST_MEMORY),
    NAMED(CL_PROFILING_INFO_NOT_AVAILABLE),
    NAMED(CL_BUILD_PROGRAM_FAILURE),
    NAMED(CL_MISALIGNED_SUB_BUFFER_OFFSET),
    NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
    NAMED(CL_INVALID_VALUE),
    NAMED(CL_INVALID_DEVICE),
    NAMED(CL_INVALID_COMMAND_QUEUE),
    NAMED(CL_INVALID_BUILD_OPTIONS),
    NAMED(CL_INVALID_KERNEL_NAME),
    NAMED(CL_INVALID_ARG_SIZE),
    NAMED(CL_INVALID_KERNEL_ARGS),
    NAMED(CL_INVALID_WORK_GROUP_SIZE),
    NAMED(CL_INVALID_BUFFER_SIZE),
    NAMED(CL_INVALID_GLOBAL_WORK_SIZE),
};

/* The KB_ status for what `function` returned. */
static int status_of(kb_device *device, const char *function, cl_int code) {
    if (code == CL_SUCCESS) {
        return KB_OK;
    }
    const char *name = "error";
    for (size_t i = 0; i < sizeof error_names / sizeof error_names[0]; i++) {
        name = error_names[i].code == code ? error_names[i].name : name;
    }
    /* Not CL_OUT_OF_RESOURCES, which is also how NVIDIA's driver reports a kernel's bad address. */
    const bool memory = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY;
    return kb_gpu_fail(device, memory ? KB_NO_MEMORY : KB_DEVICE_ERROR, "%s returned %s (%d)", function, name,
                       code);
}

/* Calls `function`, unless `status` already holds a failure. */
#define TRY(status, device, function, ...) \
    ((status) = (status) != KB_OK ? (status) : status_of(device, #function, function(__VA_ARGS__)))

/* Finding the devices of every platform, and opening one. */

enum {
    MOST_PLATFORMS = 32,
    MOST_DEVICES = 64,   /* of one platform */
    NO_PLATFORM = -1001, /* CL_PLATFORM_NOT_FOUND_KHR, from the loader */
};

const char kb_gpu_runtime_name[] = "opencl";

/* One platform's broken driver must not hide the others' devices. Its message shows if there are none. */
static int count_devices(kb_device *device, cl_platform_id platform, cl_device_id *ids) {
    cl_uint count = 0;
    const cl_int code = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, ids, &count);
    if (code == CL_DEVICE_NOT_FOUND || status_of(device, "clGetDeviceIDs", code) != KB_OK) {
        return 0;
    }
    return count < MOST_DEVICES ? (int)count : MOST_DEVICES;
}

static int find_device(int index, kb_device *device, cl_platform_id *platform, cl_device_id *id) {
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint platform_count = 0;
    const cl_int code = clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count);
    if (code == NO_PLATFORM || (code == CL_SUCCESS && platform_count == 0)) {
        return kb_gpu_fail(
            device, KB_UNSUPPORTED,
            "no OpenCL driver is installed (a GPU's comes from its vendor; PoCL runs on the CPU)");
    }
    if (code != CL_SUCCESS) {
        return status_of(device, "clGetPlatformIDs", code);
    }
    for (cl_uint i = 0; i < platform_count && i < MOST_PLATFORMS; i++) {
        cl_device_id ids[MOST_DEVICES];
        const int count = count_devices(device, platforms[i], ids);
        if (index < count) {
            *platform = platforms[i];
            *id = ids[index];
            device->message[0] = '\0';
            return KB_OK;
        }
        index -= count;
    }
    return kb_gpu_fail(device, KB_UNSUPPORTED, "the installed OpenCL drivers find no device");
}

int kb_gpu_describe(int index, kb_device *device) {
    cl_platform_id platform = NULL;
    cl_device_id id = NULL;
    /* A text that doesn't fit is an error, so these are larger than what is kept of them. */
    char name[1024] = "", platform_name[1024] = "", version[1024] = "";
    cl_device_type type = 0;
    cl_ulong memory = 0;
    int status = find_device(index, device, &platform, &id);
    TRY(status, device, clGetPlatformInfo, platform, CL_PLATFORM_NAME, sizeof platform_name, platform_name,
        NULL);
    TRY(status, device, clGetDeviceInfo, id, CL_DEVICE_NAME, sizeof name, name, NULL);
    TRY(status, device, clGetDeviceInfo, id, CL_DRIVER_VERSION, sizeof version, version, NULL);
    TRY(status, device, clGetDeviceInfo, id, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    TRY(status, device, clGetDeviceInfo, id, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof memory, &memory, NULL);
    snprintf(device->name, sizeof device->name, "%.255s", name);
    snprintf(device->driver, sizeof device->driver, "%.127s %.127s", platform_name, version);
    device->type = type & CL_DEVICE_TYPE_CPU   ? KB_DEVICE_CPU
                   : type & CL_DEVICE_TYPE_GPU ? KB_DEVICE_GPU
                                               : KB_DEVICE_ACCELERATOR;
    device->memory_bytes = (int64_t)memory;
    return status;
}

static int read_sizes(kb_device *device, device_session *session) {
    cl_device_id id = session->id;
    cl_uint units = 0;
    cl_ulong local = 0, buffer = 0;
    size_t group = 0;
    int status = KB_OK;
    TRY(status, device, clGetDeviceInfo, id, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
    TRY(status, device, clGetDeviceInfo, id, CL_DEVICE_LOCAL_MEM_SIZE, sizeof local, &local, NULL);
    TRY(status, device, clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof group, &group, NULL);
    TRY(status, device, clGetDeviceInfo, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof buffer, &buffer, NULL);
    session->traits = (kb_gpu_traits){
        .compute_units = units, .local_bytes = (int64_t)local, .largest_group = (int64_t)group};
    session->largest_buffer = (int64_t)buffer;
    return status;
}

/* A worker ends after a failure, so nothing is undone here. */
int kb_gpu_open(int index, kb_device *device) {
    device_session *session = device->handle = calloc(1, sizeof *session);
    cl_platform_id platform = NULL;
    int status = session ? find_device(index, device, &platform, &session->id) : KB_NO_MEMORY;
    cl_int code = CL_SUCCESS;
    if (status == KB_OK) {
        const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
        session->context = clCreateContext(properties, 1, &session->id, NULL, NULL, &code);
        status = status_of(device, "clCreateContext", code);
    }
    if (status == KB_OK) {
        session->queue =
            clCreateCommandQueue(session->context, session->id, CL_QUEUE_PROFILING_ENABLE, &code);
        status = status_of(device, "clCreateCommandQueue", code);
    }
    return status == KB_OK ? read_sizes(device, session) : status;
}

kb_gpu_traits kb_gpu_traits_of(const kb_device *device) {
    return ((const device_session *)device->handle)->traits;
}

/* Each kernel is built from its text when a case first needs it. */

/* With the log's first error, which may follow any number of warnings. */
static int explain_build(kb_device *device, cl_program program, const char *name) {
    cl_device_id id = ((const device_session *)device->handle)->id;
    size_t size = 0;
    char *log = clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size) == CL_SUCCESS
                    ? calloc(size + 1, 1)
                    : NULL;
    const char *text = "the driver gives no log";
    if (log && clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, size, log, NULL) == CL_SUCCESS) {
        const char *first_error = strstr(log, "error");
        text = first_error ? first_error : log;
    }
    kb_gpu_fail(device, KB_DEVICE_ERROR, "the kernel %s doesn't build: %.*s", name, (int)strcspn(text, "\n"),
                text);
    free(log);
    return KB_DEVICE_ERROR;
}

static int build(kb_device *device, const char *name, cl_kernel *kernel) {
    const device_session *session = device->handle;
    kb_gpu_program source = {0};
    if (!kb_gpu_opencl_program(name, &source)) {
        return kb_gpu_fail(device, KB_FAILED, "there is no kernel %s", name);
    }
    cl_int code = CL_SUCCESS;
    cl_program program =
        clCreateProgramWithSource(session->context, KB_GPU_PROGRAM_TEXTS, source.texts, NULL, &code);
    if (code != CL_SUCCESS) {
        return status_of(device, "clCreateProgramWithSource", code);
    }
    code = clBuildProgram(program, 1, &session->id, source.options, NULL, NULL);
    int status = code == CL_BUILD_PROGRAM_FAILURE ? explain_build(device, program, name)
                                                  : status_of(device, "clBuildProgram", code);
    if (status == KB_OK) {
        *kernel = clCreateKernel(program, name, &code);
        status = status_of(device, "clCreateKernel", code);
    }
    /* The kernel keeps it alive. */
    const int released = status_of(device, "clReleaseProgram", clReleaseProgram(program));
    return status == KB_OK ? released : status;
}

static int find_or_build(kb_device *device, const char *name, built_kernel **found) {
    device_session *session = device->handle;
    for (*found = session->kernels; *found; *found = (*found)->next) {
        if (strcmp((*found)->name, name) == 0) {
            return KB_OK;
        }
    }
    built_kernel *added = calloc(1, sizeof *added + strlen(name) + 1);
    const int status = added ? build(device, name, &added->kernel) : KB_NO_MEMORY;
    if (status != KB_OK) {
        free(added);
        return status;
    }
    memcpy(added->name, name, strlen(name) + 1);
    added->next = session->kernels;
    *found = session->kernels = added;
    return KB_OK;
}

/* PoCL compiles a kernel when it is launched: once for each size of group, and again for a wide grid. */
static bool is_new_shape(built_kernel *kernel, const kb_gpu_launch *launch) {
    const uint64_t items = (uint64_t)(launch->groups[0] * launch->group_size);
    const uint64_t width = UINT64_C(1) << (63 - __builtin_clzll(items | 1));
    const uint64_t seen = kernel->group_size == launch->group_size ? kernel->widths : 0;
    kernel->group_size = launch->group_size;
    kernel->widths = seen | width;
    return !(seen & width);
}

int kb_gpu_find_kernel(kb_device *device, const kb_gpu_launch *launch, const void **kernel,
                       bool *compiles_late) {
    built_kernel *found = NULL;
    const int status = find_or_build(device, launch->kernel, &found);
    *kernel = found;
    *compiles_late = status == KB_OK && is_new_shape(found, launch);
    return status;
}

/* Memory, and the commands of the one in-order queue. */

int kb_gpu_allocate(kb_device *device, int64_t bytes, int64_t lead, kb_gpu_memory *memory) {
    const device_session *session = device->handle;
    if (bytes > session->largest_buffer) {
        return kb_gpu_fail(device, KB_NO_MEMORY,
                           "a tensor needs %" PRId64 " bytes, and the device's largest buffer has %" PRId64,
                           bytes, session->largest_buffer);
    }
    cl_int code = CL_SUCCESS;
    memory->whole = clCreateBuffer(session->context, CL_MEM_READ_WRITE, (size_t)bytes, NULL, &code);
    if (code != CL_SUCCESS) {
        const int status = status_of(device, "clCreateBuffer", code);
        return code == CL_OUT_OF_RESOURCES ? KB_NO_MEMORY : status;
    }
    /* OpenCL 1.2 has no other way to point into a buffer. */
    const cl_buffer_region region = {(size_t)lead, (size_t)(bytes - lead)};
    memory->tensor =
        clCreateSubBuffer(memory->whole, CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
    return status_of(device, "clCreateSubBuffer", code);
}

int kb_gpu_free(kb_device *device, kb_gpu_memory *memory) {
    int status = KB_OK;
    if (memory->tensor) {
        TRY(status, device, clReleaseMemObject, memory->tensor);
    }
    if (memory->whole) {
        TRY(status, device, clReleaseMemObject, memory->whole);
    }
    return status;
}

int kb_gpu_write(kb_device *device, const kb_gpu_memory *memory, int64_t offset, int64_t bytes,
                 const void *from) {
    const device_session *session = device->handle;
    int status = KB_OK;
    /* A blocking write only promises that `from` is free again. */
    TRY(status, device, clEnqueueWriteBuffer, session->queue, memory->whole, CL_TRUE, (size_t)offset,
        (size_t)bytes, from, 0, NULL, NULL);
    return TRY(status, device, clFinish, session->queue);
}

int kb_gpu_read(kb_device *device, const kb_gpu_memory *memory, int64_t offset, int64_t bytes, void *to) {
    const device_session *session = device->handle;
    int status = KB_OK;
    return TRY(status, device, clEnqueueReadBuffer, session->queue, memory->whole, CL_TRUE, (size_t)offset,
               (size_t)bytes, to, 0, NULL, NULL);
}

/* Only the two ends of a series get events. A series of one command leaves `last` NULL. */
static cl_event *event_for(device_session *session, unsigned place) {
    if (place & KB_GPU_FIRST) {
        return &session->first;
    }
    return place & KB_GPU_LAST ? &session->last : NULL;
}

int kb_gpu_start_kernel(kb_device *device, const void *kernel, const kb_gpu_launch *launch,
                        void *const *tensors, unsigned place) {
    device_session *session = device->handle;
    cl_kernel handle = ((const built_kernel *)kernel)->kernel;
    int status = KB_OK;
    for (int i = 0; i < launch->buffer_count; i++) {
        TRY(status, device, clSetKernelArg, handle, (cl_uint)i, sizeof(void *), &tensors[i]);
    }
    TRY(status, device, clSetKernelArg, handle, (cl_uint)launch->buffer_count, launch->argument_bytes,
        launch->arguments);
    const size_t group[] = {(size_t)launch->group_size, 1, 1};
    const size_t items[] = {(size_t)launch->groups[0] * group[0], (size_t)launch->groups[1],
                            (size_t)launch->groups[2]};
    return TRY(status, device, clEnqueueNDRangeKernel, session->queue, handle, 3, NULL, items, group, 0, NULL,
               event_for(session, place));
}

int kb_gpu_start_copy(kb_device *device, const kb_gpu_memory *to, const kb_gpu_memory *from, int64_t bytes,
                      unsigned place) {
    device_session *session = device->handle;
    int status = KB_OK;
    return TRY(status, device, clEnqueueCopyBuffer, session->queue, from->whole, to->whole, 0, 0,
               (size_t)bytes, 0, NULL, event_for(session, place));
}

int kb_gpu_finish(kb_device *device, double *ns) {
    device_session *session = device->handle;
    const cl_event events[] = {session->first, session->last};
    const cl_uint count = session->last ? 2 : 1;
    session->first = session->last = NULL;
    cl_ulong start = 0, end = 0;
    int status = KB_OK;
    /* Unlike clFinish, this also fails if a command has. */
    TRY(status, device, clWaitForEvents, count, events);
    TRY(status, device, clGetEventProfilingInfo, events[0], CL_PROFILING_COMMAND_START, sizeof start, &start,
        NULL);
    TRY(status, device, clGetEventProfilingInfo, events[count - 1], CL_PROFILING_COMMAND_END, sizeof end,
        &end, NULL);
    for (cl_uint i = 0; i < count; i++) {
        TRY(status, device, clReleaseEvent, events[i]);
    }
    *ns = (double)(int64_t)(end - start);
    return status;
}
