/* Broadcasting, and the tensors and work counts that follow from it. */
#include "definition.h"

#include <inttypes.h>
#include <stdio.h>

kb_value kb_binary_same_shape(const kb_value *values) {
    return values[BINARY_SHAPE];
}

static const kb_shape *shape_of(const kb_value *values, int operand) {
    return values[operand == BINARY_A ? BINARY_SHAPE : BINARY_B_SHAPE].shape;
}

static int rank_of(const kb_value *values) {
    const int64_t a = shape_of(values, BINARY_A)->rank, b = shape_of(values, BINARY_B)->rank;
    return (int)(a > b ? a : b);
}

/* An operand's length on an axis of the output. Shapes are aligned at their ends. */
static int64_t length_on(const kb_value *values, int operand, int axis) {
    const kb_shape *shape = shape_of(values, operand);
    const int64_t own_axis = axis - (rank_of(values) - shape->rank);
    return own_axis < 0 ? 1 : shape->lengths[own_axis];
}

bool kb_binary_validate(const kb_value *values, char *why, size_t why_size) {
    const int rank = rank_of(values);
    int64_t bytes = (int64_t)kb_dtype_size((kb_dtype)values[BINARY_DTYPE].whole);
    for (int axis = rank - 1; axis >= 0; axis--) {
        const int64_t a = length_on(values, BINARY_A, axis), b = length_on(values, BINARY_B, axis);
        if (a != b && a != 1 && b != 1) {
            snprintf(why, why_size,
                     "shape and b_shape don't broadcast: on axis %d they have %" PRId64 " and %" PRId64
                     ", which must be equal unless one is 1",
                     axis - rank, a, b);
            return false;
        }
        /* An empty tensor still has strides, so an axis of length 0 counts as 1. */
        if (a && b && __builtin_mul_overflow(bytes, a > b ? a : b, &bytes)) {
            snprintf(why, why_size, "the size of tensor out overflows 64 bits");
            return false;
        }
    }
    return true;
}

kb_broadcast kb_broadcast_of(const kb_value *values) {
    kb_broadcast all = {(kb_dtype)values[BINARY_DTYPE].whole, rank_of(values), .counts = {1, 1, 1}};
    for (int axis = all.rank - 1; axis >= 0; axis--) {
        all.shape[axis] = 1;
        for (int operand = BINARY_A; operand <= BINARY_B; operand++) {
            const int64_t length = length_on(values, operand, axis);
            if (length != 1) {
                all.shape[axis] = length;
                all.strides[operand][axis] = all.counts[operand];
                all.counts[operand] *= length;
            }
        }
        all.counts[BINARY_OUT] *= all.shape[axis];
    }
    return all;
}

static kb_tensor dense_tensor(const char *name, kb_dtype type, int64_t rank, const int64_t *lengths) {
    kb_tensor tensor = {.name = name, .type = type, .access = KB_READ, .rank = (int)rank};
    memcpy(tensor.shape, lengths, (size_t)rank * sizeof *lengths);
    return tensor;
}

int kb_binary_describe(const kb_value *values, kb_dtype out_type, kb_tensor *tensors) {
    const kb_broadcast all = kb_broadcast_of(values);
    const kb_shape *a = shape_of(values, BINARY_A), *b = shape_of(values, BINARY_B);
    tensors[BINARY_A] = dense_tensor("a", all.type, a->rank, a->lengths);
    tensors[BINARY_B] = dense_tensor("b", all.type, b->rank, b->lengths);
    tensors[BINARY_OUT] = dense_tensor("out", out_type, all.rank, all.shape);
    tensors[BINARY_OUT].access = KB_WRITE;
    tensors[BINARY_OUT].exact = true;
    return BINARY_TENSOR_COUNT;
}

void kb_binary_work(const kb_value *values, kb_dtype out_type, kb_work *work) {
    const kb_broadcast all = kb_broadcast_of(values);
    const double written = (double)all.counts[BINARY_OUT];
    const double read = written > 0 ? (double)all.counts[BINARY_A] + (double)all.counts[BINARY_B] : 0;
    const size_t size = kb_dtype_size(all.type);
    *work = (kb_work){.operations = written,
                      .arithmetic = size == 1   ? KB_ARITHMETIC_COMPARE8
                                    : size == 2 ? KB_ARITHMETIC_COMPARE16
                                    : size == 4 ? KB_ARITHMETIC_COMPARE32
                                                : KB_ARITHMETIC_COMPARE64,
                      .bytes = read * (double)size + written * (double)kb_dtype_size(out_type)};
}

static void bind_strides(const kb_tensor *operand, int rank, int64_t *strides) {
    for (int axis = 0; axis < operand->rank; axis++) {
        strides[rank - operand->rank + axis] = operand->shape[axis] == 1 ? 0 : operand->strides[axis];
    }
}

void kb_binary_bind(const kb_value *values, const kb_tensor *tensors, void *const *data, int threads,
                    kb_binary *problem) {
    *problem = (kb_binary){.a = data[BINARY_A],
                           .b = data[BINARY_B],
                           .out = data[BINARY_OUT],
                           .rank = tensors[BINARY_OUT].rank,
                           .dtype = (kb_dtype)values[BINARY_DTYPE].whole,
                           .threads = threads};
    for (int axis = 0; axis < problem->rank; axis++) {
        problem->shape[axis] = tensors[BINARY_OUT].shape[axis];
    }
    bind_strides(&tensors[BINARY_A], problem->rank, problem->a_strides);
    bind_strides(&tensors[BINARY_B], problem->rank, problem->b_strides);
}
