/* How a runtime finds the kernel that a launch names. mk/gpu.mk lists what it must link. */
#ifndef KB_GPU_KERNELS_H
#define KB_GPU_KERNELS_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    KB_GPU_PROGRAM_TEXTS = 2
};

/* For clCreateProgramWithSource and clBuildProgram. The strings are static. A program holds only the kernel
 * that was asked for, since each takes a second or more to build. */
typedef struct kb_gpu_program {
    const char *texts[KB_GPU_PROGRAM_TEXTS];
    const char *options;
} kb_gpu_program;

/* False if there is no such kernel. */
bool kb_gpu_opencl_program(const char *kernel, kb_gpu_program *program);

/* For cudaLaunchKernel, with no dynamic shared memory. NULL if there is no such kernel. */
const void *kb_gpu_cuda_function(const char *kernel);

#ifdef __cplusplus
}
#endif

#endif
