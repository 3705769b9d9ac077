/* Work that is no variant's: emptying a device's caches, and measuring what it can do at best. */
#include <string.h>

#include "kbench/sizes.h"
#include "plugins/gpu/host/job.h"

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

static int queue_eviction(const kb_gpu_evictor *evictor, kb_device *device) {
    return kb_gpu_start_kernel(device, evictor->kernel, &evictor->launch, &evictor->memory.tensor, 0);
}

static int prepare_eviction(kb_gpu_evictor *evictor, kb_device *device) {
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
    return status == KB_OK ? queue_eviction(evictor, device) : status;
}

int kb_gpu_start_eviction(kb_gpu_evictor *evictor, kb_device *device) {
    const int status = evictor->memory.tensor ? KB_OK : prepare_eviction(evictor, device);
    return status == KB_OK ? queue_eviction(evictor, device) : status;
}

enum {
    SAMPLES = 3,
    MOST_COPIES = 256, /* in one sample */
    /* A copy of fewer bytes mostly times its own launch. */
    LONG_COPY_ON_CPU = 1 << 20,
    LONG_COPY = 64 << 20,
    LONGEST_COPY = 1 << 30,
    THREADS_A_UNIT = 2048,
    FEWEST_STEPS = 1024, /* a multiple of the sums in device/probes.h */
    MOST_STEPS = 1 << 20,
};

static const double SAMPLE_NS = 1e6;

static double higher_rate(double best, double amount, double ns) {
    return ns > 0 && amount / ns > best ? amount / ns : best;
}

static int time_copies(kb_device *device, const kb_gpu_memory pair[2], int64_t bytes, int64_t count,
                       double *ns) {
    int status = KB_OK;
    for (int64_t i = 0; i < count && status == KB_OK; i++) {
        status = kb_gpu_start_copy(device, &pair[1], &pair[0], bytes, kb_gpu_place(i, count));
    }
    return status == KB_OK ? kb_gpu_finish(device, ns) : status;
}

/* The first copy only tells how many make a sample. */
static int raise_bandwidth(kb_device *device, const kb_gpu_memory pair[2], int64_t bytes, double *gbps) {
    double ns = 0;
    int status = time_copies(device, pair, bytes, 1, &ns);
    const int64_t count = ns * MOST_COPIES > SAMPLE_NS ? 1 + (int64_t)(SAMPLE_NS / ns) : MOST_COPIES;
    for (int i = 0; i < SAMPLES && status == KB_OK; i++) {
        status = time_copies(device, pair, bytes, count, &ns);
        *gbps = higher_rate(*gbps, 2 * (double)(bytes * count), ns);
    }
    return status;
}

static int64_t long_copy_for(const kb_device *device, bool cold) {
    if (device->type == KB_DEVICE_CPU) {
        return cold ? LONG_COPY : LONG_COPY_ON_CPU;
    }
    return cold ? kb_gpu_evict_bytes(device) / 2 : LONG_COPY;
}

/* The best of a copy that moves as many bytes as the case, and for a small case, of some longer ones. */
static int measure_bandwidth(kb_device *device, const kb_demand *demand, double *gbps) {
    const double half = (demand->read + demand->written) / 2;
    const int64_t long_copy = long_copy_for(device, demand->cold);
    const int64_t own = half < LONGEST_COPY ? (int64_t)half + 1 : LONGEST_COPY, room = kb_max(own, long_copy);
    kb_gpu_memory pair[2] = {0};
    int status = kb_gpu_allocate(device, room, 0, &pair[0]);
    status = status == KB_OK ? kb_gpu_allocate(device, room, 0, &pair[1]) : status;
    /* Pages that were never written may all be one page of zeros. */
    double ignored = 0;
    status = status == KB_OK ? time_copies(device, (kb_gpu_memory[]){pair[1], pair[0]}, room, 1, &ignored)
                             : status;
    const int64_t shortest = demand->cold ? room : kb_max(own, room / 64);
    for (int64_t bytes = shortest; bytes <= room && status == KB_OK; bytes *= 4) {
        status = raise_bandwidth(device, pair, bytes, gbps);
    }
    for (int i = 0; i < 2; i++) {
        const int freed = kb_gpu_free(device, &pair[i]);
        status = status == KB_OK ? freed : status;
    }
    return status;
}

/* Raises *gflops to what that kernel of device/probes.h reaches, each of whose steps is so many `operations`.
 */
static int raise_peak(kb_device *device, const char *name, double operations, double *gflops) {
    const kb_gpu_traits traits = kb_gpu_traits_of(device);
    const int64_t size = kb_min(256, traits.largest_group),
                  groups = traits.compute_units * THREADS_A_UNIT / size;
    uint32_t steps = FEWEST_STEPS;
    kb_gpu_launch launch = {.kernel = name,
                            .groups = {groups, 1, 1},
                            .group_size = size,
                            .buffer_count = 1,
                            .argument_bytes = sizeof steps};
    const void *kernel = NULL;
    bool compiles_late = false;
    kb_gpu_memory out = {0};
    int status = kb_gpu_find_kernel(device, &launch, &kernel, &compiles_late);
    status = status == KB_OK ? kb_gpu_allocate(device, groups * size * (int64_t)sizeof(uint32_t), 0, &out)
                             : status;
    for (int samples = 0; samples < SAMPLES && status == KB_OK;) {
        double ns = 0;
        memcpy(launch.arguments, &steps, sizeof steps);
        status = kb_gpu_start_kernel(device, kernel, &launch, &out.tensor, kb_gpu_place(0, 1));
        status = status == KB_OK ? kb_gpu_finish(device, &ns) : status;
        *gflops = higher_rate(*gflops, operations * steps * (double)(groups * size), ns);
        if (ns < SAMPLE_NS && steps < MOST_STEPS) {
            steps *= 4;
        } else {
            samples++;
        }
    }
    const int freed = kb_gpu_free(device, &out);
    return status == KB_OK ? freed : status;
}

static int measure_peak(kb_device *device, kb_arithmetic kind, double *gflops) {
    switch (kind) {
    case KB_ARITHMETIC_F32:
    case KB_ARITHMETIC_F16:
        return raise_peak(device, "peak_f32", 2, gflops);
    case KB_ARITHMETIC_INT8:
    case KB_ARITHMETIC_INT7:
    case KB_ARITHMETIC_INT7_S16: {
        /* Without a dot instruction, f32 is the faster way. */
        const int status = raise_peak(device, "peak_f32", 2, gflops);
        return status == KB_OK ? raise_peak(device, "peak_int8", 8, gflops) : status;
    }
    /* No instruction issues faster than a multiply-add, and one takes as many elements as fit in 32 bits. */
    case KB_ARITHMETIC_COMPARE8:
        return raise_peak(device, "peak_f32", 4, gflops);
    case KB_ARITHMETIC_COMPARE16:
        return raise_peak(device, "peak_f32", 2, gflops);
    case KB_ARITHMETIC_COMPARE32:
    case KB_ARITHMETIC_COMPARE64:
        return raise_peak(device, "peak_f32", 1, gflops);
    default:
        return KB_UNSUPPORTED;
    }
}

int kb_gpu_roofs(kb_device *device, const kb_demand *demand, kb_roofs *roofs) {
    *roofs = (kb_roofs){0};
    const int status = measure_peak(device, demand->arithmetic, &roofs->gflops);
    return status == KB_OK ? measure_bandwidth(device, demand, &roofs->gbps) : status;
}
