/* The runtime interface, on CUDA's runtime API. */
#include <stdio.h>
#include <stdlib.h>

#include "plugins/cuda/session.h"
#include "plugins/gpu/kernels.h"

/* An open device's `handle`. It lasts as long as the process. */
typedef struct session {
    kb_gpu_traits traits;
    int capability; /* as in CUDA_ARCHS */
    cudaEvent_t first, last;
} session;

const char kb_gpu_runtime_name[] = "cuda";

static int status_of(kb_device *device, const char *function, cudaError_t code) {
    if (code == cudaSuccess) {
        return KB_OK;
    }
    return kb_gpu_fail(device, code == cudaErrorMemoryAllocation ? KB_NO_MEMORY : KB_DEVICE_ERROR,
                       "%s returned %s (%s)", function, cudaGetErrorName(code), cudaGetErrorString(code));
}

/* Calls `function`, unless `status` already holds a failure. */
#define TRY(status, device, function, ...) \
    ((status) = (status) != KB_OK ? (status) : status_of(device, #function, function(__VA_ARGS__)))

static int count_devices(kb_device *device, int *count) {
    const cudaError_t code = cudaGetDeviceCount(count);
    if (code == cudaErrorInsufficientDriver || code == cudaErrorStubLibrary) {
        return kb_gpu_fail(device, KB_UNSUPPORTED, "no NVIDIA driver for CUDA %d or later is installed",
                           CUDART_VERSION / 1000);
    }
    if (code == cudaErrorNoDevice || (code == cudaSuccess && *count == 0)) {
        return kb_gpu_fail(device, KB_UNSUPPORTED, "the NVIDIA driver finds no GPU");
    }
    return status_of(device, "cudaGetDeviceCount", code);
}

/* The API gives only the newest CUDA that the driver takes. Its own release is the kernel module's. */
static void name_driver(kb_device *device, int cuda) {
    char release[64] = "";
    FILE *file = fopen("/sys/module/nvidia/version", "re");
    const bool known = file && fscanf(file, "%63s", release) == 1;
    if (file) {
        fclose(file);
    }
    snprintf(device->driver, sizeof device->driver, "NVIDIA %s for CUDA %d.%d", known ? release : "driver",
             cuda / 1000, cuda % 1000 / 10);
}

int kb_gpu_describe(int index, kb_device *device) {
    struct cudaDeviceProp properties = {0};
    int count = 0, cuda = 0, status = count_devices(device, &count);
    if (status == KB_OK && index >= count) {
        return KB_UNSUPPORTED;
    }
    TRY(status, device, cudaGetDeviceProperties, &properties, index);
    TRY(status, device, cudaDriverGetVersion, &cuda);
    snprintf(device->name, sizeof device->name, "%s", properties.name);
    name_driver(device, cuda);
    device->type = KB_DEVICE_GPU;
    device->memory_bytes = (int64_t)properties.totalGlobalMem;
    return status;
}

int kb_gpu_open(int index, kb_device *device) {
    session *own = device->handle = calloc(1, sizeof *own);
    if (!own) {
        return KB_NO_MEMORY;
    }
    struct cudaDeviceProp properties = {0};
    int status = KB_OK;
    TRY(status, device, cudaSetDevice, index);
    TRY(status, device, cudaGetDeviceProperties, &properties, index);
    TRY(status, device, cudaEventCreate, &own->first);
    TRY(status, device, cudaEventCreate, &own->last);
    own->capability = 10 * properties.major + properties.minor;
    own->traits = (kb_gpu_traits){.compute_units = properties.multiProcessorCount,
                                  .local_bytes = (int64_t)properties.sharedMemPerBlock,
                                  .largest_group = properties.maxThreadsPerBlock};
    return status;
}

kb_gpu_traits kb_gpu_traits_of(const kb_device *device) {
    return ((const session *)device->handle)->traits;
}

int kb_gpu_allocate(kb_device *device, int64_t bytes, int64_t lead, kb_gpu_memory *memory) {
    void *whole = NULL;
    int status = KB_OK;
    if (TRY(status, device, cudaMalloc, &whole, (size_t)bytes) == KB_OK) {
        *memory = (kb_gpu_memory){whole, (char *)whole + lead};
    }
    return status;
}

int kb_gpu_free(kb_device *device, kb_gpu_memory *memory) {
    return status_of(device, "cudaFree", cudaFree(memory->whole));
}

int kb_gpu_write(kb_device *device, const kb_gpu_memory *memory, int64_t offset, int64_t bytes,
                 const void *from) {
    int status = KB_OK;
    /* From pageable memory, this may return before the data has arrived. */
    TRY(status, device, cudaMemcpy, (char *)memory->whole + offset, from, (size_t)bytes,
        cudaMemcpyHostToDevice);
    return TRY(status, device, cudaStreamSynchronize, NULL);
}

int kb_gpu_read(kb_device *device, const kb_gpu_memory *memory, int64_t offset, int64_t bytes, void *to) {
    int status = KB_OK;
    return TRY(status, device, cudaMemcpy, to, (char *)memory->whole + offset, (size_t)bytes,
               cudaMemcpyDeviceToHost);
}

int kb_cuda_before(kb_device *device, unsigned place) {
    const session *own = device->handle;
    return place & KB_GPU_FIRST ? status_of(device, "cudaEventRecord", cudaEventRecord(own->first, NULL))
                                : KB_OK;
}

int kb_cuda_after(kb_device *device, unsigned place) {
    const session *own = device->handle;
    return place & KB_GPU_LAST ? status_of(device, "cudaEventRecord", cudaEventRecord(own->last, NULL))
                               : KB_OK;
}

int kb_gpu_find_kernel(kb_device *device, const kb_gpu_launch *launch, const void **kernel,
                       bool *compiles_late) {
    *compiles_late = false;
    *kernel = kb_gpu_cuda_function(launch->kernel);
    if (!*kernel) {
        return kb_gpu_fail(device, KB_FAILED, "there is no kernel %s", launch->kernel);
    }
    /* This loads the kernel, and compiles its PTX for a GPU that the build has no code for. */
    const cudaError_t code = cudaFuncGetAttributes(&(struct cudaFuncAttributes){0}, *kernel);
    if (code == cudaErrorNoKernelImageForDevice || code == cudaErrorInvalidDeviceFunction ||
        code == cudaErrorUnsupportedPtxVersion || code == cudaErrorJitCompilerNotFound) {
        return kb_gpu_fail(device, KB_UNSUPPORTED,
                           "it has no code that this GPU can load (%s): make plugins CUDA_ARCHS=%d",
                           cudaGetErrorName(code), ((const session *)device->handle)->capability);
    }
    return status_of(device, "cudaFuncGetAttributes", code);
}

int kb_gpu_start_kernel(kb_device *device, const void *kernel, const kb_gpu_launch *launch,
                        void *const *tensors, unsigned place) {
    void *arguments[KB_GPU_MAX_BUFFERS + 1];
    for (int i = 0; i < launch->buffer_count; i++) {
        arguments[i] = (void *)&tensors[i];
    }
    arguments[launch->buffer_count] = (void *)launch->arguments;
    const dim3 grid = {(unsigned)launch->groups[0], (unsigned)launch->groups[1], (unsigned)launch->groups[2]};
    const dim3 block = {(unsigned)launch->group_size, 1, 1};
    int status = kb_cuda_before(device, place);
    TRY(status, device, cudaLaunchKernel, kernel, grid, block, arguments, 0, NULL);
    return status == KB_OK ? kb_cuda_after(device, place) : status;
}

int kb_gpu_start_copy(kb_device *device, const kb_gpu_memory *to, const kb_gpu_memory *from, int64_t bytes,
                      unsigned place) {
    int status = kb_cuda_before(device, place);
    TRY(status, device, cudaMemcpyAsync, to->whole, from->whole, (size_t)bytes, cudaMemcpyDeviceToDevice,
        NULL);
    return status == KB_OK ? kb_cuda_after(device, place) : status;
}

int kb_gpu_finish(kb_device *device, double *ns) {
    const session *own = device->handle;
    float milliseconds = 0;
    int status = KB_OK;
    /* A kernel's fault shows here, and in every call after it. The worker is then replaced. */
    TRY(status, device, cudaEventSynchronize, own->last);
    TRY(status, device, cudaEventElapsedTime, &milliseconds, own->first, own->last);
    *ns = 1e6 * milliseconds;
    return status;
}
