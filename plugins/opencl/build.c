/* Each kernel is built from its text when a case first needs it. */
#include <stdlib.h>
#include <string.h>

#include "plugins/gpu/kernels.h"
#include "plugins/opencl/session.h"

/* With the log's first error, which may follow any number of warnings. */
static int explain_build(kb_device *device, cl_program program, const char *name) {
    cl_device_id id = ((const kb_opencl_session *)device->handle)->id;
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
    const kb_opencl_session *session = device->handle;
    kb_gpu_program source = {0};
    if (!kb_gpu_opencl_program(name, &source)) {
        return kb_gpu_fail(device, KB_FAILED, "there is no kernel %s", name);
    }
    cl_int code = CL_SUCCESS;
    cl_program program =
        clCreateProgramWithSource(session->context, KB_GPU_PROGRAM_TEXTS, source.texts, NULL, &code);
    if (code != CL_SUCCESS) {
        return kb_opencl_status(device, "clCreateProgramWithSource", code);
    }
    code = clBuildProgram(program, 1, &session->id, source.options, NULL, NULL);
    int status = code == CL_BUILD_PROGRAM_FAILURE ? explain_build(device, program, name)
                                                  : kb_opencl_status(device, "clBuildProgram", code);
    if (status == KB_OK) {
        *kernel = clCreateKernel(program, name, &code);
        status = kb_opencl_status(device, "clCreateKernel", code);
    }
    /* The kernel keeps it alive. */
    const int released = kb_opencl_status(device, "clReleaseProgram", clReleaseProgram(program));
    return status == KB_OK ? released : status;
}

static int find_or_build(kb_device *device, const char *name, kb_opencl_kernel **found) {
    kb_opencl_session *session = device->handle;
    for (*found = session->kernels; *found; *found = (*found)->next) {
        if (strcmp((*found)->name, name) == 0) {
            return KB_OK;
        }
    }
    kb_opencl_kernel *added = calloc(1, sizeof *added + strlen(name) + 1);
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
static bool is_new_shape(kb_opencl_kernel *kernel, const kb_gpu_launch *launch) {
    const uint64_t items = (uint64_t)(launch->groups[0] * launch->group_size);
    const uint64_t width = UINT64_C(1) << (63 - __builtin_clzll(items | 1));
    const uint64_t seen = kernel->group_size == launch->group_size ? kernel->widths : 0;
    kernel->group_size = launch->group_size;
    kernel->widths = seen | width;
    return !(seen & width);
}

int kb_gpu_find_kernel(kb_device *device, const kb_gpu_launch *launch, const void **kernel,
                       bool *compiles_late) {
    kb_opencl_kernel *found = NULL;
    const int status = find_or_build(device, launch->kernel, &found);
    *kernel = found;
    *compiles_late = status == KB_OK && is_new_shape(found, launch);
    return status;
}
