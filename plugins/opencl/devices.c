/* Finding the devices of every platform, and opening one. */
#include <stdio.h>
#include <stdlib.h>

#include "plugins/opencl/session.h"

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
    if (code == CL_DEVICE_NOT_FOUND || kb_opencl_status(device, "clGetDeviceIDs", code) != KB_OK) {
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
        return kb_opencl_status(device, "clGetPlatformIDs", code);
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
    KB_OPENCL_TRY(status, device, clGetPlatformInfo, platform, CL_PLATFORM_NAME, sizeof platform_name,
                  platform_name, NULL);
    KB_OPENCL_TRY(status, device, clGetDeviceInfo, id, CL_DEVICE_NAME, sizeof name, name, NULL);
    KB_OPENCL_TRY(status, device, clGetDeviceInfo, id, CL_DRIVER_VERSION, sizeof version, version, NULL);
    KB_OPENCL_TRY(status, device, clGetDeviceInfo, id, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    KB_OPENCL_TRY(status, device, clGetDeviceInfo, id, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof memory, &memory,
                  NULL);
    snprintf(device->name, sizeof device->name, "%.255s", name);
    snprintf(device->driver, sizeof device->driver, "%.127s %.127s", platform_name, version);
    device->type = type & CL_DEVICE_TYPE_CPU   ? KB_DEVICE_CPU
                   : type & CL_DEVICE_TYPE_GPU ? KB_DEVICE_GPU
                                               : KB_DEVICE_ACCELERATOR;
    device->memory_bytes = (int64_t)memory;
    return status;
}

static int read_sizes(kb_device *device, kb_opencl_session *session) {
    cl_device_id id = session->id;
    cl_uint units = 0;
    cl_ulong local = 0, buffer = 0;
    size_t group = 0;
    int status = KB_OK;
    KB_OPENCL_TRY(status, device, clGetDeviceInfo, id, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units,
                  NULL);
    KB_OPENCL_TRY(status, device, clGetDeviceInfo, id, CL_DEVICE_LOCAL_MEM_SIZE, sizeof local, &local, NULL);
    KB_OPENCL_TRY(status, device, clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof group, &group,
                  NULL);
    KB_OPENCL_TRY(status, device, clGetDeviceInfo, id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof buffer, &buffer,
                  NULL);
    session->traits = (kb_gpu_traits){
        .compute_units = units, .local_bytes = (int64_t)local, .largest_group = (int64_t)group};
    session->largest_buffer = (int64_t)buffer;
    return status;
}

/* A worker ends after a failure, so nothing is undone here. */
int kb_gpu_open(int index, kb_device *device) {
    kb_opencl_session *session = device->handle = calloc(1, sizeof *session);
    cl_platform_id platform = NULL;
    int status = session ? find_device(index, device, &platform, &session->id) : KB_NO_MEMORY;
    cl_int code = CL_SUCCESS;
    if (status == KB_OK) {
        const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
        session->context = clCreateContext(properties, 1, &session->id, NULL, NULL, &code);
        status = kb_opencl_status(device, "clCreateContext", code);
    }
    if (status == KB_OK) {
        session->queue =
            clCreateCommandQueue(session->context, session->id, CL_QUEUE_PROFILING_ENABLE, &code);
        status = kb_opencl_status(device, "clCreateCommandQueue", code);
    }
    return status == KB_OK ? read_sizes(device, session) : status;
}

kb_gpu_traits kb_gpu_traits_of(const kb_device *device) {
    return ((const kb_opencl_session *)device->handle)->traits;
}
