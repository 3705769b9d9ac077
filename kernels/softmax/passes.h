/* The loops of softmax, on contiguous values that fit L1. In each, `y` may be `x`, no count is 0, and the
 * last step is kb_simd_leave(). */
#ifndef KB_SOFTMAX_PASSES_H
#define KB_SOFTMAX_PASSES_H

#include <stdint.h>

enum {
    KB_SOFTMAX_GROUP_ROWS = 16
};

/* Rows that lie `step` apart in both arrays. */
typedef struct kb_softmax_group {
    const float *x;
    float *y;
    int64_t rows; /* at most KB_SOFTMAX_GROUP_ROWS */
    int64_t cols, step;
    int64_t ahead; /* the distance to the x that will be wanted next, or 0 */
} kb_softmax_group;

/* A piece of a long row: its largest x, and the sum of exp(x - largest). */
typedef struct kb_softmax_piece {
    float largest, sum;
} kb_softmax_piece;

typedef struct kb_softmax_passes {
    void (*whole_rows)(const kb_softmax_group *group);
    /* Stores the terms of the sum. Those of a piece that is all -inf are 0. */
    kb_softmax_piece (*exponentiate)(const float *x, float *y, int64_t count, int64_t ahead);
    void (*scale)(float *y, int64_t count, float factor);
} kb_softmax_passes;

#endif
