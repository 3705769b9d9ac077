/* What one ISA offers to the depthwise driver. Sizes and steps are in elements. Nothing here allocates. */
#ifndef KB_CONV2D_DEPTHWISE_ISA_H
#define KB_CONV2D_DEPTHWISE_ISA_H

#include "depthwise.h"
#include "gemm/microkernels.h"
#include "post_ops/epilogue.h"

/* A line of pixels, each a run of neighbouring values, which are usually its channels:
 *
 *     out[p * out_step + v] = the sum over i < rows and j < taps of
 *         source[i * row_step + first + p * pixel_step + j * tap_step + v] * weight(i, j, v)
 *
 * A term is left out unless first + p * pixel_step + j * tap_step is in [0, end). `rows` and `taps` may be 0.
 * Values are taken in blocks. The last block overlaps the one before it, so there is at least one block. */
typedef struct kb_depthwise_line {
    int64_t pixels, values;
    const float *source;
    int64_t rows, row_step;
    int64_t taps, tap_step;
    int64_t first, pixel_step, end;
    /* Each block has its own, side by side. */
    const float *weights;
    int64_t weight_row_step, weight_tap_step, weight_block_step;
    float *out;
    int64_t out_step;
    /* The commonest post-ops: sums start from bias[v] if there is one, and may end within two limits. */
    const float *bias;
    bool clamps;
    float least, most;
} kb_depthwise_line;

/* Copies a matrix of f32, f16 or s8. */
typedef void kb_depthwise_widener(kb_dtype type, const void *from, int64_t from_step, int64_t rows,
                                  int64_t cols, float *to, int64_t to_step);

struct kb_depthwise_isa {
    int64_t (*block)(void); /* how many values */
    void (*line)(const kb_depthwise_line *line);
    kb_depthwise_widener *widen;
    kb_gemm_transposer *transpose;
    kb_epilogue *epilogue;
};

enum {
    KB_DEPTHWISE_LARGEST_BLOCK = 64 /* one vector of the widest SVE */
};

#endif
