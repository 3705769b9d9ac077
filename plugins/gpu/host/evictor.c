#include "plugins/gpu/host/evictor.h"

#include <string.h>

#include "kbench/sizes.h"

enum {
    SECTOR_BYTES = 32, /* the least that a GPU's cache fetches */
    FEWEST_BYTES = 128 << 20,
    MOST_BYTES = 1 << 30,
};

/* Drivers can't be asked: NVIDIA's and AMD's OpenCL give the size of L1. But a GPU's last level is up to
 * 1/128 of its memory, and up to 256 MiB. This is four times that. */
int64_t kb_gpu_evict_bytes(const kb_device *device) {
    return kb_max(FEWEST_BYTES, kb_min(device->memory_bytes / 32, MOST_BYTES));
}

static int start(const kb_gpu_evictor *evictor, kb_device *device) {
    return kb_gpu_start_kernel(device, evictor->kernel, &evictor->launch, &evictor->memory.tensor, 0);
}

static int fill(kb_gpu_evictor *evictor, kb_device *device) {
    const uint32_t stride = SECTOR_BYTES / sizeof(uint32_t);
    const int64_t bytes = kb_gpu_evict_bytes(device);
    const int64_t size = kb_min(256, kb_gpu_traits_of(device).largest_group);
    evictor->launch = (kb_gpu_launch){.kernel = "evict",
                                      .groups = {bytes / SECTOR_BYTES / size, 1, 1},
                                      .group_size = size,
                                      .buffer_count = 1,
                                      .argument_bytes = sizeof stride};
    memcpy(evictor->launch.arguments, &stride, sizeof stride);
    bool compiles_late = false;
    int status = kb_gpu_find_kernel(device, &evictor->launch, &evictor->kernel, &compiles_late);
    status = status == KB_OK ? kb_gpu_allocate(device, bytes, 0, &evictor->memory) : status;
    return status == KB_OK ? start(evictor, device) : status;
}

int kb_gpu_start_eviction(kb_gpu_evictor *evictor, kb_device *device) {
    const int status = evictor->memory.tensor ? KB_OK : fill(evictor, device);
    return status == KB_OK ? start(evictor, device) : status;
}
