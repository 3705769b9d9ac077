/* Plans compare and minmax. */
#include "planning.h"

_Static_assert(sizeof(binary_arguments) <= KB_GPU_MAX_ARGUMENT_BYTES, "the arguments must fit a launch");
_Static_assert(BINARY_AXES == KB_MAX_AXES, "the kernels must take every rank");

static binary_lanes lanes_of(kb_dtype type, kb_binary_op op) {
    const kb_dtype_traits *lane = &kb_dtypes[kb_dtype_part(type)];
    const uint32_t top_bit = 8 * (uint32_t)lane->size - 1;
    const uint64_t top = UINT64_C(1) << top_bit, ones = UINT64_MAX / (top | (top - 1));
    const uint64_t infinity = lane->kind == KB_KIND_FLOAT ? top - (UINT64_C(1) << lane->fraction_bits) : 0;
    return (binary_lanes){
        .tops = top * ones,
        .lows = ~(top * ones),
        .signs = lane->kind == KB_KIND_SIGNED ? top * ones : 0,
        .nan_gap = (top - 1 - infinity) * ones,
        .not_less = op == KB_OP_LE || op == KB_OP_GE || op == KB_OP_MIN ? top * ones : 0,
        .top_bit = top_bit,
        .floats = lane->kind == KB_KIND_FLOAT,
        .equality = op == KB_OP_EQ || op == KB_OP_NE,
        .is_complex = kb_dtype_is_complex(type),
    };
}

static binary_operand merge_axes(const kb_binary *p, const int64_t *strides) {
    binary_operand operand = {.lengths = {kb_gpu_long_divisor(1)}};
    for (int axis = p->rank - 1; axis >= 0; axis--) {
        if (p->shape[axis] == 1) {
            continue;
        }
        if (operand.rank == 0 || (operand.steps[operand.rank - 1] == 0) != (strides[axis] == 0)) {
            operand.lengths[operand.rank].value = 1;
            operand.steps[operand.rank++] = (uint64_t)strides[axis];
        }
        long_divisor *length = &operand.lengths[operand.rank - 1];
        *length = kb_gpu_long_divisor((int64_t)length->value * p->shape[axis]);
    }
    operand.rank += operand.rank == 0;
    operand.repeats_innermost = operand.steps[0] == 0;
    return operand;
}

/* Of an operand, or without strides, of the output. */
static int64_t count_elements(const kb_binary *p, const int64_t *strides) {
    uint64_t count = 1; /* unsigned, since it may overflow before it meets a 0 */
    for (int axis = 0; axis < p->rank; axis++) {
        count *= strides && strides[axis] == 0 ? 1 : (uint64_t)p->shape[axis];
    }
    return (int64_t)count;
}

bool kb_gpu_plan_binary(const void *problem, const kb_gpu_traits *traits, kb_gpu_plan *plan) {
    const kb_binary *p = problem;
    const int64_t count = count_elements(p, NULL);
    if (count == 0) {
        return true;
    }
    const uint32_t shift = (uint32_t)__builtin_ctzll(kb_dtype_size(p->dtype));
    const bool chooses = p->op == KB_OP_MAX || p->op == KB_OP_MIN;
    const int a =
        kb_gpu_add_buffer(plan, kb_gpu_dense("a", p->a, count_elements(p, p->a_strides) << shift, false));
    const int b =
        kb_gpu_add_buffer(plan, kb_gpu_dense("b", p->b, count_elements(p, p->b_strides) << shift, false));
    const int out =
        kb_gpu_add_buffer(plan, kb_gpu_dense("out", p->out, chooses ? count << shift : count, true));

    /* a > b is b < a, and a <= b is !(b < a). */
    const bool swapped = p->op == KB_OP_GT || p->op == KB_OP_LE;
    const int64_t chunk_length = CHUNK_BYTES >> shift;
    binary_arguments arguments = {
        .a = merge_axes(p, swapped ? p->b_strides : p->a_strides),
        .b = merge_axes(p, swapped ? p->a_strides : p->b_strides),
        .lanes = lanes_of(p->dtype, p->op),
        .negation = p->op == KB_OP_NE ? UINT64_MAX / UINT8_MAX : 0,
        .whole_chunks = (uint64_t)(count / chunk_length),
        .last_count = (uint32_t)(count % chunk_length),
        .size_shift = shift,
    };
    arguments.flat_chunks = arguments.a.rank == 1 && arguments.b.rank == 1 ? arguments.whole_chunks : 0;
    const int buffers[] = {swapped ? b : a, swapped ? a : b, out};
    const kb_gpu_call call = {buffers, 3, &arguments, sizeof arguments};
    const int64_t chunks = kb_count_of(count, chunk_length);
    return kb_gpu_add_threads(plan, chooses ? "minmax" : "compare", kb_count_of(chunks, CHUNKS_A_THREAD),
                              traits, &call);
}
