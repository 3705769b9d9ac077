/* How a depthwise convolution is cut into regions, and what each needs. */
#ifndef KB_CONV2D_DEPTHWISE_PLAN_H
#define KB_CONV2D_DEPTHWISE_PLAN_H

#include "axis.h"
#include "depthwise_isa.h"

typedef enum kb_depthwise_way {
    /* Vectors run along channels: */
    KB_DEPTHWISE_DIRECT,     /* of the tensors themselves, which are f32 in NHWC */
    KB_DEPTHWISE_WIDENED,    /* of f32 copies, for other types in NHWC, and less than a block of channels */
    KB_DEPTHWISE_TRANSPOSED, /* of transposed copies, for NCHW */
    /* Vectors run along a row, in a padded copy of one channel of NCHW. */
    KB_DEPTHWISE_PLANAR,
} kb_depthwise_way;

typedef struct kb_depthwise_plan {
    const kb_depthwise_isa *isa;
    kb_conv2d problem;
    kb_conv_axis down, across;
    kb_depthwise_way way;
    int64_t block;
    kb_depthwise_line fused; /* only its post-ops are set, which are then gone from `problem` */

    /* A region is this much of one image's result. The last along channels also takes any partial block. */
    int64_t channels, rows, cols;
    int64_t channel_parts, row_parts, col_parts;
    int threads;

    /* A thread's scratch, in floats: a region's inputs, its sums, and a block of its weights. */
    int64_t input_room, sum_room, weight_room;
} kb_depthwise_plan;

/* A part of the result: the work of one task. */
typedef struct kb_depthwise_region {
    int64_t image;
    kb_conv_range channels, rows, cols;
} kb_depthwise_region;

void kb_depthwise_make_plan(const kb_depthwise_isa *isa, const kb_conv2d *problem, kb_depthwise_plan *plan);

/* Weights are in blocks of channels, each r x s x block. */
void kb_depthwise_pack(const kb_depthwise_plan *plan, float *weights);
void kb_depthwise_solve(const kb_depthwise_plan *plan, const kb_depthwise_region *region,
                        const float *weights, float *scratch);

/* A copy of fewer values than a block has room for one. */
static inline int64_t kb_depthwise_at_least_a_block(const kb_depthwise_plan *plan, int64_t values) {
    return values > plan->block ? values : plan->block;
}

/* Floats between the pixels or rows of a copy. Whole blocks keep vectors within cache lines. */
static inline int64_t kb_depthwise_pitch(const kb_depthwise_plan *plan, int64_t values) {
    return kb_conv_steps(values, plan->block) * plan->block;
}

#endif
