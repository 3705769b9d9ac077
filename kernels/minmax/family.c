/* minmax's fields and reference. kernels/binary has what it shares with compare. */
#include <math.h>
#include <string.h>

#include "binary/definition.h"
#include "minmax.h"

static const char *const op_words[] = {"max", "min", NULL};
static const char *const type_words[] = {BINARY_REAL_TYPES, NULL};

static const kb_field fields[BINARY_FIELD_COUNT] = {
    [BINARY_OP] = {"op", KB_FIELD_WORD, .words = op_words, .help = "NaN if either is; on bool, OR and AND"},
    [BINARY_DTYPE] = {"dtype", KB_FIELD_WORD, "f32", .words = type_words, .help = "the type of a, b and out"},
    BINARY_SHAPE_FIELDS,
};

static kb_binary_op op_of(const kb_value *values) {
    return values[BINARY_OP].whole ? KB_OP_MIN : KB_OP_MAX;
}

static int describe(const kb_value *values, kb_tensor *tensors) {
    return kb_binary_describe(values, (kb_dtype)values[BINARY_DTYPE].whole, tensors);
}

static void count_work(const kb_value *values, kb_work *work) {
    kb_binary_work(values, (kb_dtype)values[BINARY_DTYPE].whole, work);
}

static void reference(const kb_reference_job *job) {
    const kb_broadcast all = kb_broadcast_of(job->values);
    const kb_order winning = op_of(job->values) == KB_OP_MAX ? KB_GREATER : KB_LESS;
    const int64_t size = (int64_t)kb_dtype_size(all.type);
    for (kb_broadcast_cursor at = {0}; at.index[BINARY_OUT] < all.counts[BINARY_OUT] && !*job->stop;
         kb_broadcast_next(&all, &at)) {
        const kb_order order = kb_binary_order(all.type, job->dense, &at);
        const bool a_is_nan = order == KB_UNORDERED &&
                              isnan(kb_element_get(all.type, job->dense[BINARY_A], at.index[BINARY_A]));
        const int winner = order == winning || a_is_nan ? BINARY_A : BINARY_B;
        memcpy((char *)job->expected[BINARY_OUT].exact + at.index[BINARY_OUT] * size,
               (const char *)job->dense[winner] + at.index[winner] * size, (size_t)size);
    }
}

static void draw_cases(kb_level level, kb_random *random, kb_case_sink *sink) {
    kb_binary_draw_cases(fields, level, random, sink);
}

static void bind(const kb_value *values, const kb_tensor *tensors, void *const *data, int threads,
                 void *problem) {
    kb_binary_bind(values, tensors, data, threads, problem);
    ((kb_minmax *)problem)->op = op_of(values);
}

static const kb_value_class value_classes[] = {{"a", 0, 0}, {0}};

const kb_family kb_minmax_family = {
    .name = "minmax",
    .summary = "elementwise maximum or minimum with broadcasting: out = op(a, b)",
    .fields = fields,
    .field_count = BINARY_FIELD_COUNT,
    .draw_cases = draw_cases,
    .validate = kb_binary_validate,
    .describe = describe,
    .work = count_work,
    .fill = kb_binary_fill,
    .reference = reference,
    .problem_size = sizeof(kb_minmax),
    .bind = bind,
    .value_classes = value_classes,
};
