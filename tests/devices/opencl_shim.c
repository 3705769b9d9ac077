/* For LD_PRELOAD: stands before the OpenCL loader, and fails a call as injection.h describes. With DROP_GROUP
 * set, it launches one work group too few, which plants a bug in any kernel. With POSE_AS_GPU, every
 * device is a GPU with 1 GiB. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

#include "injection.h"

/* RTLD_NEXT would miss the loader, which comes with a plugin that is opened locally. */
static void find_real(const char *name, void *function) {
    void *symbol = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name);
    memcpy(function, &symbol, sizeof symbol);
}

#define FIND_REAL(function)     \
    __typeof__(function) *real; \
    find_real(#function, &real)

#define RETURN_STATUS(function, ...)                  \
    FIND_REAL(function);                              \
    const cl_int injected = injected_code(#function); \
    return injected ? injected : real(__VA_ARGS__)

#define RETURN_OBJECT(function, ...)         \
    FIND_REAL(function);                     \
    *errcode_ret = injected_code(#function); \
    return *errcode_ret ? NULL : real(__VA_ARGS__, errcode_ret)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the header's names change between
// releases
cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *ids, cl_uint *count) {
    RETURN_STATUS(clGetPlatformIDs, room, ids, count);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *ids,
                      cl_uint *count) {
    RETURN_STATUS(clGetDeviceIDs, platform, type, room, ids, count);
}

cl_int clGetDeviceInfo(cl_device_id id, cl_device_info what, size_t room, void *value, size_t *size) {
    if (getenv("POSE_AS_GPU") && (what == CL_DEVICE_TYPE || what == CL_DEVICE_GLOBAL_MEM_SIZE)) {
        *(cl_ulong *)value = what == CL_DEVICE_TYPE ? CL_DEVICE_TYPE_GPU : 1 << 30;
        return CL_SUCCESS;
    }
    RETURN_STATUS(clGetDeviceInfo, id, what, room, value, size);
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id id,
                                      cl_command_queue_properties properties, cl_int *errcode_ret) {
    RETURN_OBJECT(clCreateCommandQueue, context, id, properties);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *errcode_ret) {
    RETURN_OBJECT(clCreateBuffer, context, flags, size, host);
}

cl_mem clCreateSubBuffer(cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type, const void *region,
                         cl_int *errcode_ret) {
    RETURN_OBJECT(clCreateSubBuffer, buffer, flags, type, region);
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *errcode_ret) {
    RETURN_OBJECT(clCreateKernel, program, name);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    RETURN_STATUS(clSetKernelArg, kernel, index, size, value);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                            size_t size, const void *from, cl_uint waits, const cl_event *wait_list,
                            cl_event *event) {
    RETURN_STATUS(clEnqueueWriteBuffer, queue, buffer, blocking, offset, size, from, waits, wait_list, event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                           size_t size, void *to, cl_uint waits, const cl_event *wait_list, cl_event *event) {
    RETURN_STATUS(clEnqueueReadBuffer, queue, buffer, blocking, offset, size, to, waits, wait_list, event);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offset,
                              const size_t *items, const size_t *group, cl_uint waits,
                              const cl_event *wait_list, cl_event *event) {
    const size_t dropped = getenv("DROP_GROUP") && items[0] > group[0] ? group[0] : 0;
    const size_t kept[] = {items[0] - dropped, items[1], items[2]};
    RETURN_STATUS(clEnqueueNDRangeKernel, queue, kernel, axes, offset, kept, group, waits, wait_list, event);
}

cl_int clWaitForEvents(cl_uint count, const cl_event *events) {
    RETURN_STATUS(clWaitForEvents, count, events);
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info what, size_t room, void *value,
                               size_t *size) {
    RETURN_STATUS(clGetEventProfilingInfo, event, what, room, value, size);
}

cl_int clReleaseMemObject(cl_mem memory) {
    RETURN_STATUS(clReleaseMemObject, memory);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
