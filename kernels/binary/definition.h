/* Shared by the files that define compare and minmax for the judge. No kernel uses it. */
#ifndef KB_BINARY_DEFINITION_H
#define KB_BINARY_DEFINITION_H

#include "kbench/family.h"

/* Ids list fields in this order. */
enum {
    BINARY_OP,
    BINARY_DTYPE,
    BINARY_SHAPE,
    BINARY_B_SHAPE,
    BINARY_FIELD_COUNT,
};

enum {
    BINARY_A,
    BINARY_B,
    BINARY_OUT,
    BINARY_TENSOR_COUNT,
};

/* A case's tensors. Both operands are given the output's rank. */
typedef struct kb_broadcast {
    kb_dtype type;
    int rank;
    int64_t shape[KB_MAX_RANK];
    int64_t strides[2][KB_MAX_RANK]; /* 0 on an axis of length 1 */
    int64_t counts[BINARY_TENSOR_COUNT];
} kb_broadcast;

/* An element of the output, and the two that it is made from. All zeros is the first. */
typedef struct kb_broadcast_cursor {
    int64_t index[BINARY_TENSOR_COUNT];
    int64_t coordinates[KB_MAX_RANK];
} kb_broadcast_cursor;

kb_broadcast kb_broadcast_of(const kb_value *values);

static inline void kb_broadcast_next(const kb_broadcast *of, kb_broadcast_cursor *at) {
    at->index[BINARY_OUT]++;
    for (int axis = of->rank - 1; axis >= 0; axis--) {
        const int64_t step = at->coordinates[axis] + 1 < of->shape[axis] ? 1 : -at->coordinates[axis];
        at->coordinates[axis] += step;
        at->index[BINARY_A] += step * of->strides[BINARY_A][axis];
        at->index[BINARY_B] += step * of->strides[BINARY_B][axis];
        if (step == 1) {
            return;
        }
    }
}

bool kb_binary_fill(const kb_fill_job *job);
/* Takes the operators and the types from the family's `fields`. */
void kb_binary_draw_cases(const kb_field *fields, kb_level level, kb_random *random, kb_case_sink *sink);

#endif
