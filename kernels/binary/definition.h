/* What compare and minmax share of their definitions: fields, broadcasting, fills and the sweep. No kernel
 * uses it. */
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

/* In the order of kb_dtype, so that a word's index is its type. */
#define BINARY_REAL_TYPES "bool", "u8", "s8", "s16", "s32", "s64", "f16", "bf16", "f32", "f64"

kb_value kb_binary_same_shape(const kb_value *values);

#define BINARY_SHAPE_FIELDS                                                          \
    [BINARY_SHAPE] = {"shape", KB_FIELD_SHAPE, .role = KB_FIXED,                     \
                      .help = "of a: a length, or up to 8 joined by x, as 64x1x32"}, \
    [BINARY_B_SHAPE] = {"b_shape",        KB_FIELD_SHAPE,                            \
                        "shape",          .derive = kb_binary_same_shape,            \
                        .role = KB_FIXED, .help = "of b; the two broadcast as in NumPy, so 1 is a scalar"}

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

typedef enum kb_order {
    KB_LESS,
    KB_EQUAL,
    KB_GREATER,
    KB_UNORDERED, /* either is NaN, or they are different complex numbers */
} kb_order;

/* How the cursor's element of a relates to its element of b. */
kb_order kb_binary_order(kb_dtype type, const void *const *dense, const kb_broadcast_cursor *at);

bool kb_binary_validate(const kb_value *values, char *why, size_t why_size);
int kb_binary_describe(const kb_value *values, kb_dtype out_type, kb_tensor *tensors);
void kb_binary_work(const kb_value *values, kb_dtype out_type, kb_work *work);
bool kb_binary_fill(const kb_fill_job *job);
/* Sets all but `op`. */
void kb_binary_bind(const kb_value *values, const kb_tensor *tensors, void *const *data, int threads,
                    kb_binary *problem);
/* Takes the operators and the types from the family's `fields`. */
void kb_binary_draw_cases(const kb_field *fields, kb_level level, kb_random *random, kb_case_sink *sink);

#endif
