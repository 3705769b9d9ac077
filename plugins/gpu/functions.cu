/* The device code, compiled as CUDA. */
#include <string.h>

#include "kernels.h"

#include "device/dialect_cuda.h"

#include "device/all.h"
#include "device/list.h"

#define DEFINE(macro, ...) macro(__VA_ARGS__)
KB_GPU_KERNELS(DEFINE)

#define ROW(macro, name, ...) {#name, (const void *)(name)},

const void *kb_gpu_cuda_function(const char *kernel) {
    static const struct {
        const char *name;
        const void *function;
    } kernels[] = {KB_GPU_KERNELS(ROW)};
    for (const auto &row : kernels) {
        if (strcmp(row.name, kernel) == 0) {
            return row.function;
        }
    }
    return nullptr;
}
