/* What the planners share. */
#ifndef KB_GPU_PLANNING_H
#define KB_GPU_PLANNING_H

#include "kbench/dtype.h"
#include "kbench/sizes.h"
#include "plan.h"

/* Padding is where the host's and a device's layouts could differ. */
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"
#include "device/arguments.h"
#pragma GCC diagnostic pop

enum {
    KB_GPU_NO_BUFFER = -1,
    /* gemm and conv2d index with 31 bits, and their last tile or group may overhang. */
    KB_GPU_MAX_INDEX = INT32_MAX - 1024,
};

/* A value of 0 is taken as 1. */
divisor kb_gpu_divisor(int64_t value);
long_divisor kb_gpu_long_divisor(int64_t value);

/* A dense buffer that is either read or written. */
kb_gpu_buffer kb_gpu_dense(const char *name, const void *host, int64_t bytes, bool written);
/* Returns its index, or KB_GPU_NO_BUFFER if it is empty. */
int kb_gpu_add_buffer(kb_gpu_plan *plan, kb_gpu_buffer buffer);

typedef struct kb_gpu_call {
    const int *buffers;
    int buffer_count;
    const void *arguments;
    size_t argument_bytes;
} kb_gpu_call;

/* All groups lie along the first axis, since CUDA allows only 65,535 on the others. False if there are too
 * many. */
bool kb_gpu_add_launch(kb_gpu_plan *plan, const char *kernel, int64_t groups, int64_t group_size,
                       const kb_gpu_call *call);
/* For a kernel that takes groups of any size. */
bool kb_gpu_add_threads(kb_gpu_plan *plan, const char *kernel, int64_t threads, const kb_gpu_traits *traits,
                        const kb_gpu_call *call);

/* gemm or conv2d. The caller has set all in `arguments` that tells where operands and outputs lie. */
typedef struct kb_gpu_product {
    product_arguments arguments;
    kb_gpu_buffer a, b, out;
    int64_t batches, rows, cols, depth; /* only the depth may be 0 */
    int64_t channels;                   /* of the post-ops */
    const kb_post_ops *post_ops;
    bool direct; /* conv_direct instead of tiles */
} kb_gpu_product;

bool kb_gpu_plan_product(kb_gpu_product *product, const kb_gpu_traits *traits, kb_gpu_plan *plan);

#endif
