/* As much of CUDA's runtime as the plugin calls, on the host. It has two GPUs, and a clock on which a kernel
 * takes 2 microseconds, or 5 with cold caches, and a transfer or an eviction a second. An injected error is
 * sticky, as a kernel's fault is. */
#include <cuda_runtime_api.h>
#include <malloc.h>
#include <stdio.h>

#include "injection.h"
#include "planted.h"
#include "plugins/gpu/kernels.h"

struct CUevent_st {
    double milliseconds;
    bool recorded, complete;
};

static const int64_t CACHE_BYTES = 50 << 20;

static double now; /* milliseconds */
static cudaError_t sticky;
static bool device_is_set, cold;

static cudaError_t outcome(const char *function) {
    return sticky = sticky ? sticky : (cudaError_t)injected_code(function);
}

/* Sound, and with the arguments of planted.c's. */
static void multiply(const float *a, const float *b, float *c, const planted_arguments *p, int64_t threads) {
    for (int64_t at = 0; at < threads && at < (int64_t)p->m * p->n; at++) {
        float sum = 0;
        for (int64_t l = 0; l < p->k; l++) {
            sum += a[at / p->n * p->lda + l] * b[l * p->ldb + at % p->n];
        }
        c[at / p->n * p->ldc + at % p->n] = sum;
    }
}

static const char product[] = "planted", peak[] = "peak_f32", evict[] = "evict";

const void *kb_gpu_cuda_function(const char *kernel) {
    if (strcmp(kernel, product) == 0) {
        return product;
    }
    return strcmp(kernel, peak) == 0 ? peak : strcmp(kernel, evict) == 0 ? evict : NULL;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the header's names change between
// releases
const char *cudaGetErrorName(cudaError_t error) {
    return error == cudaErrorMemoryAllocation ? "cudaErrorMemoryAllocation" : "cudaErrorMock";
}

const char *cudaGetErrorString(cudaError_t error) {
    return error ? "injected" : "no error";
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = 2;
    return outcome("cudaGetDeviceCount");
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    *properties = (struct cudaDeviceProp){
        .major = 7, .totalGlobalMem = 1 << 30, .multiProcessorCount = 2, .maxThreadsPerBlock = 1024};
    snprintf(properties->name, sizeof properties->name, "Mock GPU %c", 'A' + device);
    return device < 2 ? outcome("cudaGetDeviceProperties") : cudaErrorInvalidDevice;
}

cudaError_t cudaDriverGetVersion(int *version) {
    *version = 12080;
    return outcome("cudaDriverGetVersion");
}

cudaError_t cudaSetDevice(int device) {
    device_is_set = device >= 0 && device < 2;
    return outcome("cudaSetDevice");
}

cudaError_t cudaMalloc(void **memory, size_t size) {
    *memory = outcome("cudaMalloc") || !device_is_set ? NULL : malloc(size);
    return *memory || sticky ? sticky : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void *memory) {
    free(memory);
    return outcome("cudaFree");
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind) {
    memcpy(to, from, size);
    now += 1000;
    return outcome(kind == cudaMemcpyHostToDevice ? "cudaMemcpyHostToDevice" : "cudaMemcpyDeviceToHost");
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    (void)to, (void)from, (void)stream;
    now += (double)size * 1e-8; /* 100 GB/s each way */
    return kind == cudaMemcpyDeviceToDevice ? outcome("cudaMemcpyAsync") : cudaErrorInvalidValue;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    (void)stream;
    return outcome("cudaStreamSynchronize");
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function) {
    if (getenv("MOCK_OLD_GPU")) {
        return cudaErrorNoKernelImageForDevice;
    }
    return attributes && function ? outcome("cudaFuncGetAttributes") : cudaErrorInvalidDeviceFunction;
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared,
                             cudaStream_t stream) {
    if (!function || grid.y * grid.z * block.y * block.z != 1 || shared || stream) {
        return cudaErrorInvalidConfiguration;
    }
    const int64_t threads = (int64_t)grid.x * block.x;
    if (function == peak) {
        now += (double)threads * *(uint32_t *)arguments[1] * 1e-9; /* 2,000 GFLOP/s */
    } else if (function == evict) {
        const int64_t bytes = threads * *(uint32_t *)arguments[1] * (int64_t)sizeof(uint32_t);
        cold = bytes >= 2 * CACHE_BYTES && bytes <= (int64_t)malloc_usable_size(*(void **)arguments[0]);
        now += 1000;
    } else {
        multiply(*(float **)arguments[0], *(float **)arguments[1], *(float **)arguments[2], arguments[3],
                 threads);
        now += cold ? 0.005 : 0.002;
        cold = false;
    }
    return outcome("cudaLaunchKernel");
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    *event = calloc(1, sizeof **event);
    return outcome("cudaEventCreate");
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    *event = (struct CUevent_st){.milliseconds = now, .recorded = !stream};
    return outcome("cudaEventRecord");
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    event->complete = event->recorded;
    return outcome("cudaEventSynchronize");
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    const bool ready = start->recorded && end->complete;
    *milliseconds = (float)(end->milliseconds - start->milliseconds);
    start->recorded = end->complete = false;
    return ready ? outcome("cudaEventElapsedTime") : cudaErrorNotReady;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
