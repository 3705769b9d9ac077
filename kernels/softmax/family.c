/* softmax's fields, tensors and work counts. */
#include "definition.h"
#include "definitions.h"
#include "softmax.h"

static const kb_field fields[SOFTMAX_FIELD_COUNT] = {
    [SOFTMAX_ROWS] = {"rows", KB_UNARY_LENGTH, .fallback = "1",
                      .help = "independent rows, stored one after another"},
    [SOFTMAX_COLS] = {"cols", KB_UNARY_LENGTH, .help = "elements in each row, which sum to 1 in y"},
    [SOFTMAX_STRIDE] = KB_UNARY_STRIDE,
    [SOFTMAX_IN_PLACE] = KB_UNARY_IN_PLACE,
};

static bool validate(const kb_value *values, char *why, size_t why_size) {
    return kb_unary_validate("cols", values[SOFTMAX_COLS].whole, values[SOFTMAX_STRIDE].whole, why, why_size);
}

static int describe(const kb_value *values, kb_tensor *tensors) {
    const int64_t cols = values[SOFTMAX_COLS].whole, stride = values[SOFTMAX_STRIDE].whole;
    const kb_tensor x = {.rank = 2,
                         .shape = {values[SOFTMAX_ROWS].whole, cols},
                         .strides = {cols ? cols * stride : 1, stride}};
    return kb_unary_describe(x, values[SOFTMAX_IN_PLACE].whole, tensors);
}

/* Each element takes a maximum, a difference, exp, a sum and a quotient. */
static void count_work(const kb_value *values, kb_work *work) {
    (void)values;
    work->operations *= 5;
}

static void bind(const kb_value *values, const kb_tensor *tensors, void *const *data, int threads,
                 void *problem) {
    *(kb_softmax *)problem = (kb_softmax){
        .rows = values[SOFTMAX_ROWS].whole,
        .cols = values[SOFTMAX_COLS].whole,
        .row_stride = tensors[0].strides[0],
        .stride = tensors[0].strides[1],
        .x = data[0],
        .y = data[softmax_output(values)],
        .threads = threads,
    };
}

/* Rows whose exponentials are partly subnormal, or mostly underflow; and subnormal inputs. */
static const kb_value_class value_classes[] = {{"x", -104, 0}, {"x", -1e4, 0}, {"x", 0, 0}, {0}};

const kb_family kb_softmax_family = {
    .name = "softmax",
    .summary = "y = exp(x - max) / sum, along each row",
    .fields = fields,
    .field_count = SOFTMAX_FIELD_COUNT,
    .draw_cases = kb_softmax_draw_cases,
    .validate = validate,
    .describe = describe,
    .work = count_work,
    .fill = kb_softmax_fill,
    .reference = kb_softmax_reference,
    .problem_size = sizeof(kb_softmax),
    .bind = bind,
    .value_classes = value_classes,
};
