/* glu as the judge sees it: fields, tensors, reference, inputs and edge sweep. */
#include "builtins.h"
#include "definitions.h"
#include "gelu/definition.h"

/* Ids list fields in this order. */
enum {
    FORM,
    N,
    FIELD_COUNT
};
enum {
    GATE,
    UP,
    Y
};

static const char *const form_words[] = {
    [KB_GLU_SILU] = "silu", [KB_GLU_GELU_ERF] = "gelu_erf", [KB_GLU_GELU_TANH] = "gelu_tanh", NULL};

static const kb_field fields[FIELD_COUNT] = {
    [FORM] = {"form", KB_FIELD_WORD, "silu", .words = form_words, .help = "the activation of the gate"},
    [N] = {"n", KB_UNARY_LENGTH, .help = "the number of elements"},
};

static int describe(const kb_value *values, kb_tensor *tensors) {
    tensors[GATE] = (kb_tensor){"gate", KB_F32, KB_READ, 1, .shape = {values[N].whole}};
    tensors[UP] = (kb_tensor){"up", KB_F32, KB_READ, 1, .shape = {values[N].whole}};
    tensors[Y] = (kb_tensor){"y", KB_F32, KB_WRITE, 1, .shape = {values[N].whole}};
    return 3;
}

/* The formula as written, where exp, erf or tanh is one operation; and the fewest instructions, as in gelu
 * and softmax. */
static void count_work(const kb_value *values, kb_work *work) {
    static const double each[] = {[KB_GLU_SILU] = 4, [KB_GLU_GELU_ERF] = 6, [KB_GLU_GELU_TANH] = 10};
    work->operations = (double)values[N].whole * each[values[FORM].whole];
    work->weight = (float)(2 * (values[FORM].whole == KB_GLU_SILU ? 12 : 17) / each[values[FORM].whole]);
}

/* SiLU is x / 2 * (1 + tanh(x / 2)), so it has GELU's bound. */
static void reference(const kb_reference_job *job) {
    const float *gate = job->dense[GATE], *up = job->dense[UP];
    const kb_expected y = job->expected[Y];
    const int64_t form = job->values[FORM].whole;
    for (int64_t i = 0; i < job->values[N].whole && !*job->stop; i++) {
        const double x = gate[i], activated = form == KB_GLU_SILU
                                                  ? x / (1 + exp(-x))
                                                  : kb_gelu_exact(x, form == KB_GLU_GELU_TANH);
        y.value[i] = activated * up[i];
        y.bound[i] = isinf(x) || isinf(up[i]) || fabs(y.value[i]) > FLT_MAX / 2 ? INFINITY
                     : isnan(y.value[i])
                         ? 0
                         : kb_gelu_bound(x) * fabs((double)up[i]) + kb_rounding_bound(KB_F32, y.value[i], 2);
    }
}

/* The special gates are those where exp overflows, those where a square does, and NaN. */
static bool fill(const kb_fill_job *job) {
    static const float special_ranges[] = {120, 1e30F, 24};
    const int64_t n = job->values[N].whole;
    const bool special = job->kind == KB_FILL_SPECIAL;
    if (special ? job->round > 2 || n == 0 : job->kind != KB_FILL_RANDOM || job->round > 0) {
        return false;
    }
    float *gate = job->dense[GATE];
    kb_fill_uniform_f32(gate, n, special ? special_ranges[job->round] : 6, job->random);
    kb_fill_uniform_f32(job->dense[UP], n, 2, job->random);
    if (special && job->round == 2) {
        gate[kb_random_below(job->random, n)] = 0;
        gate[kb_random_below(job->random, n)] = NAN;
    }
    return true;
}

static void draw_cases(kb_level level, kb_random *random, kb_case_sink *sink) {
    static const int every_to[] = {9, 34, 520}, longest[] = {512, 1 << 14, 1 << 21};
    for (int form = 0; form_words[form]; form++) {
        for (int n = 0; n <= every_to[level]; n++) {
            sink->add(sink, "form=%s,n=%d", form_words[form], n);
        }
        for (int64_t edge = 32; edge <= longest[level]; edge *= 2) {
            sink->add(sink, "form=%s,n=%d,threads=%d", form_words[form], (int)kb_random_past(random, edge),
                      edge == longest[level] ? 3 : kb_random_int(random, 1, 2));
        }
    }
    if (level != KB_LEVEL_QUICK) {
        sink->add(sink, KB_VERY_LONG "n=%d", level == KB_LEVEL_LONG ? KB_PAST_2_24 : 1 << 21 | 1);
        sink->add(sink, KB_HUGE "n=%lld", KB_PAST(31, 1) + 64);
    }
}

static void bind(const kb_value *values, const kb_tensor *tensors, void *const *data, int threads,
                 void *problem) {
    (void)tensors;
    *(kb_glu *)problem =
        (kb_glu){values[N].whole, data[GATE], data[UP], data[Y], (kb_glu_form)values[FORM].whole, threads};
}

static const kb_value_class value_classes[] = {{"gate", -104, -87}, {"gate", 0, 0}, {0}};

const kb_family kb_glu_family = {
    .name = "glu",
    .summary = "a gated linear unit: y = SiLU or GELU of gate, times up",
    .fields = fields,
    .field_count = FIELD_COUNT,
    .draw_cases = draw_cases,
    .describe = describe,
    .work = count_work,
    .fill = fill,
    .reference = reference,
    .problem_size = sizeof(kb_glu),
    .bind = bind,
    .value_classes = value_classes,
};
