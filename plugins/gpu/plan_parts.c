/* The parts that every plan is made of. */
#include <string.h>

#include "planning.h"

enum {
    USUAL_GROUP_SIZE = 256
};

/* Granlund and Montgomery's: the multiplier is 2^bits * (2^shift - value) / value + 1, here by long division.
 */
static long_divisor divisor_of_width(int64_t value, int bits) {
    long_divisor by = {.value = value > 0 ? (uint64_t)value : 1};
    while (UINT64_C(1) << by.shift < by.value) {
        by.shift++;
    }
    uint64_t remainder = (UINT64_C(1) << by.shift) - by.value;
    for (int bit = 0; bit < bits; bit++) {
        by.multiplier = 2 * by.multiplier + 2 * remainder / by.value;
        remainder = 2 * remainder % by.value;
    }
    by.multiplier++;
    return by;
}

divisor kb_gpu_divisor(int64_t value) {
    const long_divisor by = divisor_of_width(value, 32);
    return (divisor){(uint32_t)by.value, (uint32_t)by.multiplier, (uint32_t)by.shift};
}

long_divisor kb_gpu_long_divisor(int64_t value) {
    return divisor_of_width(value, 64);
}

kb_gpu_buffer kb_gpu_dense(const char *name, const void *host, int64_t bytes, bool written) {
    return (kb_gpu_buffer){
        .name = name,
        .host = (void *)host,
        .written = written,
        .batches = 1,
        .rows = 1,
        .row_bytes = bytes,
        .host_row_stride = bytes,
        .host_batch_stride = bytes,
        .device_row_stride = bytes,
        .device_batch_stride = bytes,
    };
}

int kb_gpu_add_buffer(kb_gpu_plan *plan, kb_gpu_buffer buffer) {
    if (buffer.batches == 0 || buffer.rows == 0 || buffer.row_bytes == 0) {
        return KB_GPU_NO_BUFFER;
    }
    plan->buffers[plan->buffer_count] = buffer;
    return plan->buffer_count++;
}

bool kb_gpu_add_launch(kb_gpu_plan *plan, const char *kernel, int64_t groups, int64_t group_size,
                       const kb_gpu_call *call) {
    kb_gpu_launch *launch = &plan->launches[plan->launch_count++];
    *launch = (kb_gpu_launch){
        .kernel = kernel,
        .groups = {groups, 1, 1},
        .group_size = group_size,
        .buffer_count = call->buffer_count,
        .argument_bytes = call->argument_bytes,
    };
    memcpy(launch->buffers, call->buffers, (size_t)call->buffer_count * sizeof *call->buffers);
    memcpy(launch->arguments, call->arguments, call->argument_bytes);
    return groups <= INT32_MAX;
}

bool kb_gpu_add_threads(kb_gpu_plan *plan, const char *kernel, int64_t threads, const kb_gpu_traits *traits,
                        const kb_gpu_call *call) {
    const int64_t size = kb_min(USUAL_GROUP_SIZE, traits->largest_group);
    return kb_gpu_add_launch(plan, kernel, kb_count_of(threads, size), size, call);
}
