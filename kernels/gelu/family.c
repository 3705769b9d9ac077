/* gelu's fields, tensors, work counts and reference. */
#include "definition.h"
#include "definitions.h"
#include "fields.h"
#include "gelu.h"

static const char *const form_words[] = {[GELU_ERF] = "erf", [GELU_TANH] = "tanh", NULL};

static const kb_field fields[GELU_FIELD_COUNT] = {
    [GELU_FORM] = {"form", KB_FIELD_WORD, "erf", .words = form_words,
                   .help = "x*Phi(x) itself, or its approximation by tanh"},
    [GELU_N] = {"n", KB_UNARY_LENGTH, .help = "the number of elements"},
    [GELU_STRIDE] = KB_UNARY_STRIDE,
    [GELU_IN_PLACE] = KB_UNARY_IN_PLACE,
};

static bool validate(const kb_value *values, char *why, size_t why_size) {
    return kb_unary_validate("n", values[GELU_N].whole, values[GELU_STRIDE].whole, why, why_size);
}

static int describe(const kb_value *values, kb_tensor *tensors) {
    const kb_tensor x = {.rank = 1, .shape = {values[GELU_N].whole}, .strides = {values[GELU_STRIDE].whole}};
    return kb_unary_describe(x, values[GELU_IN_PLACE].whole, tensors);
}

static int output_index(const kb_value *values) {
    return values[GELU_IN_PLACE].whole ? 0 : 1;
}

/* The operations are those of the formula as written, where erf or tanh is one. */
static void count_work(const kb_value *values, kb_work *work) {
    const double n = (double)values[GELU_N].whole;
    work->operations = n * (values[GELU_FORM].whole == GELU_TANH ? 9 : 5);
}

static void reference(const kb_reference_job *job) {
    const float *x = job->dense[0];
    const kb_expected y = job->expected[output_index(job->values)];
    const int64_t n = job->values[GELU_N].whole;
#pragma omp parallel for if (n > 1 << 21)
    for (int64_t i = 0; i < n; i++) {
        if (!*job->stop) {
            y.value[i] = kb_gelu_exact(x[i], job->values[GELU_FORM].whole == GELU_TANH);
            y.bound[i] = kb_gelu_bound(x[i]);
        }
    }
}

static void bind(const kb_value *values, const kb_tensor *tensors, void *const *data, int threads,
                 void *problem) {
    *(kb_gelu *)problem = (kb_gelu){
        .n = values[GELU_N].whole,
        .stride = tensors[0].strides[0],
        .x = data[0],
        .y = data[output_index(values)],
        .threads = threads,
        .tanh_form = values[GELU_FORM].whole == GELU_TANH,
    };
}

/* Where the tail nears zero or underflows, where a square or x itself is subnormal, and where exp overflows.
 */
static const kb_value_class value_classes[] = {{"x", -14, -9}, {"x", -20, -14}, {"x", -1e-19, 1e-19},
                                               {"x", 0, 0},    {"x", 9, 100},   {0}};

const kb_family kb_gelu_family = {
    .name = "gelu",
    .summary = "the GELU activation: y = x*Phi(x), element by element",
    .fields = fields,
    .field_count = GELU_FIELD_COUNT,
    .draw_cases = kb_gelu_draw_cases,
    .validate = validate,
    .describe = describe,
    .work = count_work,
    .fill = kb_gelu_fill,
    .reference = reference,
    .problem_size = sizeof(kb_gelu),
    .bind = bind,
    .value_classes = value_classes,
};
