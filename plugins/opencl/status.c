#include "plugins/opencl/session.h"

#define NAMED(code) \
    { code, #code }

/* Those that a sound program can meet. Others are given by number. */
static const struct {
    cl_int code;
    const char *name;
} names[] = {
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

int kb_opencl_status(kb_device *device, const char *function, cl_int code) {
    if (code == CL_SUCCESS) {
        return KB_OK;
    }
    const char *name = "error";
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        name = names[i].code == code ? names[i].name : name;
    }
    /* Not CL_OUT_OF_RESOURCES, which is also how NVIDIA's driver reports a kernel's bad address. */
    const bool memory = code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY;
    return kb_gpu_fail(device, memory ? KB_NO_MEMORY : KB_DEVICE_ERROR, "%s returned %s (%d)", function, name,
                       code);
}
