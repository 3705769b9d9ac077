/* compare's fields and reference. kernels/binary has what it shares with minmax. */
#include <stdio.h>

#include "binary/definition.h"
#include "compare.h"

/* In the order of kb_binary_op. */
static const char *const op_words[] = {"eq", "ne", "lt", "le", "gt", "ge", NULL};
static const char *const type_words[] = {BINARY_REAL_TYPES, "c64", "c128", NULL};

static const kb_field fields[BINARY_FIELD_COUNT] = {
    [BINARY_OP] = {"op", KB_FIELD_WORD, .words = op_words, .help = "a op b; NaN makes all but ne false"},
    [BINARY_DTYPE] = {"dtype", KB_FIELD_WORD, "f32", .words = type_words,
                      .help = "the type of a and b; c64 and c128 have only eq and ne"},
    BINARY_SHAPE_FIELDS,
};

static bool validate(const kb_value *values, char *why, size_t why_size) {
    const int64_t op = values[BINARY_OP].whole, type = values[BINARY_DTYPE].whole;
    if (kb_dtype_is_complex((kb_dtype)type) && op != KB_OP_EQ && op != KB_OP_NE) {
        snprintf(why, why_size, "op is %s, but %s is complex and has only eq and ne", op_words[op],
                 type_words[type]);
        return false;
    }
    return kb_binary_validate(values, why, why_size);
}

static int describe(const kb_value *values, kb_tensor *tensors) {
    return kb_binary_describe(values, KB_BOOL, tensors);
}

static void count_work(const kb_value *values, kb_work *work) {
    kb_binary_work(values, KB_BOOL, work);
}

static void reference(const kb_reference_job *job) {
    static const bool holds[][KB_UNORDERED + 1] = {
        [KB_OP_EQ] = {[KB_EQUAL] = true},
        [KB_OP_NE] = {[KB_LESS] = true, [KB_GREATER] = true, [KB_UNORDERED] = true},
        [KB_OP_LT] = {[KB_LESS] = true},
        [KB_OP_LE] = {[KB_LESS] = true, [KB_EQUAL] = true},
        [KB_OP_GT] = {[KB_GREATER] = true},
        [KB_OP_GE] = {[KB_GREATER] = true, [KB_EQUAL] = true},
    };
    const kb_broadcast all = kb_broadcast_of(job->values);
    uint8_t *out = job->expected[BINARY_OUT].exact;
    for (kb_broadcast_cursor at = {0}; at.index[BINARY_OUT] < all.counts[BINARY_OUT] && !*job->stop;
         kb_broadcast_next(&all, &at)) {
        out[at.index[BINARY_OUT]] =
            holds[job->values[BINARY_OP].whole][kb_binary_order(all.type, job->dense, &at)];
    }
}

static void draw_cases(kb_level level, kb_random *random, kb_case_sink *sink) {
    kb_binary_draw_cases(fields, level, random, sink);
}

static void bind(const kb_value *values, const kb_tensor *tensors, void *const *data, int threads,
                 void *problem) {
    kb_binary_bind(values, tensors, data, threads, problem);
    ((kb_compare *)problem)->op = (kb_binary_op)values[BINARY_OP].whole;
}

static const kb_value_class value_classes[] = {{"a", 0, 0}, {0}};

const kb_family kb_compare_family = {
    .name = "compare",
    .summary = "elementwise comparison with broadcasting: out = a op b, as bytes of 0 or 1",
    .fields = fields,
    .field_count = BINARY_FIELD_COUNT,
    .draw_cases = draw_cases,
    .validate = validate,
    .describe = describe,
    .work = count_work,
    .fill = kb_binary_fill,
    .reference = reference,
    .problem_size = sizeof(kb_compare),
    .bind = bind,
    .value_classes = value_classes,
};
