/* The fields, tensors, work counts and references of compare and minmax, which differ only in what they write
 * once they know how two elements relate. */
#include <inttypes.h>
#include <stdio.h>

#include "builtins.h"
#include "definition.h"

#define REAL_TYPES "bool", "u8", "s8", "s16", "s32", "s64", "f16", "bf16", "f32", "f64"

static const char *const real_type_words[] = {REAL_TYPES, NULL};
static const char *const type_words[] = {REAL_TYPES, "c64", "c128", NULL};

static kb_dtype type_of(const kb_value *values) {
    kb_dtype type = KB_F32;
    kb_dtype_from_name(type_words[values[BINARY_DTYPE].whole], &type);
    return type;
}

static kb_value same_shape(const kb_value *values) {
    return values[BINARY_SHAPE];
}

#define SHAPE_FIELDS                                                                 \
    [BINARY_SHAPE] = {"shape", KB_FIELD_SHAPE, .role = KB_FIXED,                     \
                      .help = "of a: a length, or up to 8 joined by x, as 64x1x32"}, \
    [BINARY_B_SHAPE] = {"b_shape",        KB_FIELD_SHAPE,                            \
                        "shape",          .derive = same_shape,                      \
                        .role = KB_FIXED, .help = "of b; the two broadcast as in NumPy, so 1 is a scalar"}

static const kb_shape *shape_of(const kb_value *values, int operand) {
    return values[operand == BINARY_A ? BINARY_SHAPE : BINARY_B_SHAPE].shape;
}

static int rank_of(const kb_value *values) {
    return (int)kb_max(shape_of(values, BINARY_A)->rank, shape_of(values, BINARY_B)->rank);
}

/* An operand's length on an axis of the output. Shapes are aligned at their ends. */
static int64_t length_on(const kb_value *values, int operand, int axis) {
    const kb_shape *shape = shape_of(values, operand);
    const int64_t own_axis = axis - (rank_of(values) - shape->rank);
    return own_axis < 0 ? 1 : shape->lengths[own_axis];
}

static bool validate_shapes(const kb_value *values, char *why, size_t why_size) {
    const int rank = rank_of(values);
    int64_t bytes = (int64_t)kb_dtype_size(type_of(values));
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
        if (a && b && __builtin_mul_overflow(bytes, kb_max(a, b), &bytes)) {
            snprintf(why, why_size, "the size of tensor out overflows 64 bits");
            return false;
        }
    }
    return true;
}

kb_broadcast kb_broadcast_of(const kb_value *values) {
    kb_broadcast all = {type_of(values), rank_of(values), .counts = {1, 1, 1}};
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

static int describe(const kb_value *values, kb_dtype out_type, kb_tensor *tensors) {
    const kb_broadcast all = kb_broadcast_of(values);
    const kb_shape *a = shape_of(values, BINARY_A), *b = shape_of(values, BINARY_B);
    tensors[BINARY_A] = dense_tensor("a", all.type, a->rank, a->lengths);
    tensors[BINARY_B] = dense_tensor("b", all.type, b->rank, b->lengths);
    tensors[BINARY_OUT] = dense_tensor("out", out_type, all.rank, all.shape);
    tensors[BINARY_OUT].access = KB_WRITE;
    tensors[BINARY_OUT].exact = true;
    return BINARY_TENSOR_COUNT;
}

static void count_work(const kb_value *values, kb_dtype out_type, kb_work *work) {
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

/* Sets all but `op`. */
static void bind(const kb_value *values, const kb_tensor *tensors, void *const *data, int threads,
                 kb_binary *problem) {
    *problem = (kb_binary){.a = data[BINARY_A],
                           .b = data[BINARY_B],
                           .out = data[BINARY_OUT],
                           .rank = tensors[BINARY_OUT].rank,
                           .dtype = type_of(values),
                           .threads = threads};
    for (int axis = 0; axis < problem->rank; axis++) {
        problem->shape[axis] = tensors[BINARY_OUT].shape[axis];
    }
    bind_strides(&tensors[BINARY_A], problem->rank, problem->a_strides);
    bind_strides(&tensors[BINARY_B], problem->rank, problem->b_strides);
}

typedef enum relation {
    LESS,
    EQUAL,
    GREATER,
    UNORDERED, /* either is NaN, or they are different complex numbers */
} relation;

/* f64 holds every value of every type but s64. */
static relation order_of(kb_dtype type, const void *a, int64_t i, const void *b, int64_t j) {
    if (type == KB_S64) {
        const int64_t x = ((const int64_t *)a)[i], y = ((const int64_t *)b)[j];
        return x < y ? LESS : x > y ? GREATER : EQUAL;
    }
    const double x = kb_element_get(type, a, i), y = kb_element_get(type, b, j);
    return x < y ? LESS : x > y ? GREATER : x == y ? EQUAL : UNORDERED;
}

/* How the cursor's element of a relates to its element of b. */
static relation order_at(kb_dtype type, const void *const *dense, const kb_broadcast_cursor *at) {
    const void *a = dense[BINARY_A], *b = dense[BINARY_B];
    const int64_t i = at->index[BINARY_A], j = at->index[BINARY_B];
    if (!kb_dtype_is_complex(type)) {
        return order_of(type, a, i, b, j);
    }
    const kb_dtype part = kb_dtype_part(type);
    const relation real = order_of(part, a, 2 * i, b, 2 * j),
                   imaginary = order_of(part, a, 2 * i + 1, b, 2 * j + 1);
    return real == EQUAL && imaginary == EQUAL ? EQUAL : UNORDERED;
}

static const kb_value_class value_classes[] = {{"a", 0, 0}, {0}};

/* compare */

/* In the order of kb_binary_op. */
static const char *const compare_op_words[] = {"eq", "ne", "lt", "le", "gt", "ge", NULL};

static const kb_field compare_fields[BINARY_FIELD_COUNT] = {
    [BINARY_OP] = {"op", KB_FIELD_WORD, .words = compare_op_words,
                   .help = "a op b; NaN makes all but ne false"},
    [BINARY_DTYPE] = {"dtype", KB_FIELD_WORD, "f32", .words = type_words,
                      .help = "the type of a and b; c64 and c128 have only eq and ne"},
    SHAPE_FIELDS,
};

static bool compare_validate(const kb_value *values, char *why, size_t why_size) {
    const int64_t op = values[BINARY_OP].whole;
    if (kb_dtype_is_complex(type_of(values)) && op != KB_OP_EQ && op != KB_OP_NE) {
        snprintf(why, why_size, "op is %s, but %s is complex and has only eq and ne", compare_op_words[op],
                 kb_dtype_name(type_of(values)));
        return false;
    }
    return validate_shapes(values, why, why_size);
}

static int compare_describe(const kb_value *values, kb_tensor *tensors) {
    return describe(values, KB_BOOL, tensors);
}

static void compare_count_work(const kb_value *values, kb_work *work) {
    count_work(values, KB_BOOL, work);
}

static void compare_reference(const kb_reference_job *job) {
    static const bool holds[][UNORDERED + 1] = {
        [KB_OP_EQ] = {[EQUAL] = true},   [KB_OP_NE] = {[LESS] = true, [GREATER] = true, [UNORDERED] = true},
        [KB_OP_LT] = {[LESS] = true},    [KB_OP_LE] = {[LESS] = true, [EQUAL] = true},
        [KB_OP_GT] = {[GREATER] = true}, [KB_OP_GE] = {[GREATER] = true, [EQUAL] = true},
    };
    const kb_broadcast all = kb_broadcast_of(job->values);
    uint8_t *out = job->expected[BINARY_OUT].exact;
    for (kb_broadcast_cursor at = {0}; at.index[BINARY_OUT] < all.counts[BINARY_OUT] && !*job->stop;
         kb_broadcast_next(&all, &at)) {
        out[at.index[BINARY_OUT]] = holds[job->values[BINARY_OP].whole][order_at(all.type, job->dense, &at)];
    }
}

static void compare_draw_cases(kb_level level, kb_random *random, kb_case_sink *sink) {
    kb_binary_draw_cases(compare_fields, level, random, sink);
}

static void compare_bind(const kb_value *values, const kb_tensor *tensors, void *const *data, int threads,
                         void *problem) {
    bind(values, tensors, data, threads, problem);
    ((kb_compare *)problem)->op = (kb_binary_op)values[BINARY_OP].whole;
}

const kb_family kb_compare_family = {
    .name = "compare",
    .summary = "elementwise comparison with broadcasting: out = a op b, as bytes of 0 or 1",
    .fields = compare_fields,
    .field_count = BINARY_FIELD_COUNT,
    .draw_cases = compare_draw_cases,
    .validate = compare_validate,
    .describe = compare_describe,
    .work = compare_count_work,
    .fill = kb_binary_fill,
    .reference = compare_reference,
    .problem_size = sizeof(kb_compare),
    .bind = compare_bind,
    .value_classes = value_classes,
};

/* minmax */

static const char *const minmax_op_words[] = {"max", "min", NULL};

static const kb_field minmax_fields[BINARY_FIELD_COUNT] = {
    [BINARY_OP] = {"op", KB_FIELD_WORD, .words = minmax_op_words,
                   .help = "NaN if either is; on bool, OR and AND"},
    [BINARY_DTYPE] = {"dtype", KB_FIELD_WORD, "f32", .words = real_type_words,
                      .help = "the type of a, b and out"},
    SHAPE_FIELDS,
};

static kb_binary_op minmax_op_of(const kb_value *values) {
    return values[BINARY_OP].whole ? KB_OP_MIN : KB_OP_MAX;
}

static int minmax_describe(const kb_value *values, kb_tensor *tensors) {
    return describe(values, type_of(values), tensors);
}

static void minmax_count_work(const kb_value *values, kb_work *work) {
    count_work(values, type_of(values), work);
}

static void minmax_reference(const kb_reference_job *job) {
    const kb_broadcast all = kb_broadcast_of(job->values);
    const relation winning = minmax_op_of(job->values) == KB_OP_MAX ? GREATER : LESS;
    const int64_t size = (int64_t)kb_dtype_size(all.type);
    for (kb_broadcast_cursor at = {0}; at.index[BINARY_OUT] < all.counts[BINARY_OUT] && !*job->stop;
         kb_broadcast_next(&all, &at)) {
        const relation order = order_at(all.type, job->dense, &at);
        const bool a_is_nan =
            order == UNORDERED && isnan(kb_element_get(all.type, job->dense[BINARY_A], at.index[BINARY_A]));
        const int winner = order == winning || a_is_nan ? BINARY_A : BINARY_B;
        memcpy((char *)job->expected[BINARY_OUT].exact + at.index[BINARY_OUT] * size,
               (const char *)job->dense[winner] + at.index[winner] * size, (size_t)size);
    }
}

static void minmax_draw_cases(kb_level level, kb_random *random, kb_case_sink *sink) {
    kb_binary_draw_cases(minmax_fields, level, random, sink);
}

static void minmax_bind(const kb_value *values, const kb_tensor *tensors, void *const *data, int threads,
                        void *problem) {
    bind(values, tensors, data, threads, problem);
    ((kb_minmax *)problem)->op = minmax_op_of(values);
}

const kb_family kb_minmax_family = {
    .name = "minmax",
    .summary = "elementwise maximum or minimum with broadcasting: out = op(a, b)",
    .fields = minmax_fields,
    .field_count = BINARY_FIELD_COUNT,
    .draw_cases = minmax_draw_cases,
    .validate = validate_shapes,
    .describe = minmax_describe,
    .work = minmax_count_work,
    .fill = kb_binary_fill,
    .reference = minmax_reference,
    .problem_size = sizeof(kb_minmax),
    .bind = minmax_bind,
    .value_classes = value_classes,
};
