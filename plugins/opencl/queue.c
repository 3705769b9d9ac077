/* Memory, and the commands of the one in-order queue. */
#include <inttypes.h>

#include "plugins/opencl/session.h"

int kb_gpu_allocate(kb_device *device, int64_t bytes, int64_t lead, kb_gpu_memory *memory) {
    const kb_opencl_session *session = device->handle;
    if (bytes > session->largest_buffer) {
        return kb_gpu_fail(device, KB_NO_MEMORY,
                           "a tensor needs %" PRId64 " bytes, and the device's largest buffer has %" PRId64,
                           bytes, session->largest_buffer);
    }
    cl_int code = CL_SUCCESS;
    memory->whole = clCreateBuffer(session->context, CL_MEM_READ_WRITE, (size_t)bytes, NULL, &code);
    if (code != CL_SUCCESS) {
        const int status = kb_opencl_status(device, "clCreateBuffer", code);
        return code == CL_OUT_OF_RESOURCES ? KB_NO_MEMORY : status;
    }
    /* OpenCL 1.2 has no other way to point into a buffer. */
    const cl_buffer_region region = {(size_t)lead, (size_t)(bytes - lead)};
    memory->tensor =
        clCreateSubBuffer(memory->whole, CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
    return kb_opencl_status(device, "clCreateSubBuffer", code);
}

int kb_gpu_free(kb_device *device, kb_gpu_memory *memory) {
    int status = KB_OK;
    if (memory->tensor) {
        KB_OPENCL_TRY(status, device, clReleaseMemObject, memory->tensor);
    }
    if (memory->whole) {
        KB_OPENCL_TRY(status, device, clReleaseMemObject, memory->whole);
    }
    return status;
}

int kb_gpu_write(kb_device *device, const kb_gpu_memory *memory, int64_t offset, int64_t bytes,
                 const void *from) {
    const kb_opencl_session *session = device->handle;
    int status = KB_OK;
    /* A blocking write only promises that `from` is free again. */
    KB_OPENCL_TRY(status, device, clEnqueueWriteBuffer, session->queue, memory->whole, CL_TRUE,
                  (size_t)offset, (size_t)bytes, from, 0, NULL, NULL);
    return KB_OPENCL_TRY(status, device, clFinish, session->queue);
}

int kb_gpu_read(kb_device *device, const kb_gpu_memory *memory, int64_t offset, int64_t bytes, void *to) {
    const kb_opencl_session *session = device->handle;
    int status = KB_OK;
    return KB_OPENCL_TRY(status, device, clEnqueueReadBuffer, session->queue, memory->whole, CL_TRUE,
                         (size_t)offset, (size_t)bytes, to, 0, NULL, NULL);
}

/* Only the two ends of a series get events. A series of one command leaves `last` NULL. */
static cl_event *event_for(kb_opencl_session *session, unsigned place) {
    if (place & KB_GPU_FIRST) {
        return &session->first;
    }
    return place & KB_GPU_LAST ? &session->last : NULL;
}

int kb_gpu_start_kernel(kb_device *device, const void *kernel, const kb_gpu_launch *launch,
                        void *const *tensors, unsigned place) {
    kb_opencl_session *session = device->handle;
    cl_kernel handle = ((const kb_opencl_kernel *)kernel)->kernel;
    int status = KB_OK;
    for (int i = 0; i < launch->buffer_count; i++) {
        KB_OPENCL_TRY(status, device, clSetKernelArg, handle, (cl_uint)i, sizeof(void *), &tensors[i]);
    }
    KB_OPENCL_TRY(status, device, clSetKernelArg, handle, (cl_uint)launch->buffer_count,
                  launch->argument_bytes, launch->arguments);
    const size_t group[] = {(size_t)launch->group_size, 1, 1};
    const size_t items[] = {(size_t)launch->groups[0] * group[0], (size_t)launch->groups[1],
                            (size_t)launch->groups[2]};
    return KB_OPENCL_TRY(status, device, clEnqueueNDRangeKernel, session->queue, handle, 3, NULL, items,
                         group, 0, NULL, event_for(session, place));
}

int kb_gpu_start_copy(kb_device *device, const kb_gpu_memory *to, const kb_gpu_memory *from, int64_t bytes,
                      unsigned place) {
    kb_opencl_session *session = device->handle;
    int status = KB_OK;
    return KB_OPENCL_TRY(status, device, clEnqueueCopyBuffer, session->queue, from->whole, to->whole, 0, 0,
                         (size_t)bytes, 0, NULL, event_for(session, place));
}

int kb_gpu_finish(kb_device *device, double *ns) {
    kb_opencl_session *session = device->handle;
    const cl_event events[] = {session->first, session->last};
    const cl_uint count = session->last ? 2 : 1;
    session->first = session->last = NULL;
    cl_ulong start = 0, end = 0;
    int status = KB_OK;
    /* Unlike clFinish, this also fails if a command has. */
    KB_OPENCL_TRY(status, device, clWaitForEvents, count, events);
    KB_OPENCL_TRY(status, device, clGetEventProfilingInfo, events[0], CL_PROFILING_COMMAND_START,
                  sizeof start, &start, NULL);
    KB_OPENCL_TRY(status, device, clGetEventProfilingInfo, events[count - 1], CL_PROFILING_COMMAND_END,
                  sizeof end, &end, NULL);
    for (cl_uint i = 0; i < count; i++) {
        KB_OPENCL_TRY(status, device, clReleaseEvent, events[i]);
    }
    *ns = (double)(int64_t)(end - start);
    return status;
}
