/* gelu as the judge sees it: fields, tensors, reference, inputs and edge sweep. */
#include <stdio.h>

#include "builtins.h"
#include "definition.h"
#include "definitions.h"

/* Ids list fields in this order. */
enum {
    GELU_FORM,
    GELU_N,
    GELU_STRIDE,
    GELU_IN_PLACE,
    GELU_FIELD_COUNT,
};

enum {
    GELU_ERF,
    GELU_TANH
};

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

/* The operations are those of the formula as written, where erf or tanh is one. To f32's accuracy, either
 * form takes some 16 instructions, each in the place of a multiply-add. */
static void count_work(const kb_value *values, kb_work *work) {
    const double n = (double)values[GELU_N].whole;
    work->operations = n * (values[GELU_FORM].whole == GELU_TANH ? 9 : 5);
    work->weight = (float)(2 * 16 * n / work->operations);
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

/* Inputs */

/* Beyond the first, GELU is within its bound of 0 or x. Beyond the second, it rounds to them. */
static const float CURVED = 6, SATURATED = 16;

static const float landmarks[] = {
    NAN,
    -NAN,
    INFINITY,
    -INFINITY,
    0.0F,
    -0.0F,
    FLT_MAX,
    -FLT_MAX,
    FLT_MIN,
    -FLT_MIN,
    FLT_TRUE_MIN,
    -FLT_TRUE_MIN,
    /* where the square, and the cube, overflow */
    2e19F,
    -2e19F,
    8e12F,
    -8e12F,
    /* where exp(x), exp(x^2 / 2) and the tanh form's exponential do */
    89,
    -89,
    13.33F,
    -13.33F,
    -13.24F,
    10.1F,
    -10.1F,
};

/* Each landmark goes somewhere, in a random order, and one of the non-finite four ends the array. */
static void plant_landmarks(float *x, int64_t n, kb_random *random) {
    const int64_t count = sizeof landmarks / sizeof landmarks[0], start = kb_random_below(random, count);
    for (int64_t i = 0; i < count * (1 + n / 256); i++) {
        x[kb_random_below(random, n)] = landmarks[(start + i) % count];
    }
    x[n - 1] = landmarks[kb_random_below(random, 4)];
}

/* One value from each of n equal stretches. They stay in order, so that whole vectors lie in any range for
 * which a kernel has a path of its own. */
static void fill_ramp(float *x, int64_t n, kb_random *random) {
    kb_fill_uniform_f32(x, n, 0.5F, random);
    for (int64_t i = 0; i < n; i++) {
        x[i] = (float)(SATURATED * (2 * ((double)i + 0.5 + x[i]) / (double)n - 1));
    }
}

static void fill_any_finite(float *x, int64_t n, kb_random *random) {
    for (int64_t i = 0; i < n; i++) {
        do {
            const uint32_t bits = (uint32_t)kb_random_next(random);
            memcpy(&x[i], &bits, sizeof bits);
        } while (!isfinite(x[i]));
    }
}

static bool fill(const kb_fill_job *job) {
    float *x = job->dense[0];
    const int64_t n = job->values[GELU_N].whole;
    if (job->kind == KB_FILL_RANDOM && job->round == 0) {
        kb_fill_uniform_f32(x, n, CURVED, job->random);
        return true;
    }
    if (job->kind != KB_FILL_SPECIAL || job->round > 2 || n == 0) {
        return false;
    }
    /* Finite values come first, so that a kernel's known weakness for infinities hides nothing else. */
    if (job->round == 0) {
        fill_ramp(x, n, job->random);
    } else if (job->round == 1) {
        fill_any_finite(x, n, job->random);
    } else {
        kb_fill_uniform_f32(x, n, CURVED, job->random);
        plant_landmarks(x, n, job->random);
    }
    return true;
}

/* The edge sweep */

static const struct {
    int every_length_to; /* normal: past two unrolled 512-bit vectors and a third; then one form a length */
    int one_form_to;
    int varied_cases;
    int longest; /* of the lengths that pass cache blocks */
    int dense;   /* the length that covers the range */
} efforts[KB_LEVEL_COUNT] = {
    [KB_LEVEL_QUICK] = {1, 35, 16, 600, 1000},
    [KB_LEVEL_NORMAL] = {34, 66, 24, 1 << 14, 1 << 17},
    [KB_LEVEL_LONG] = {520, 520, 1000, 1 << 20, 1 << 23},
};

static const char *form_of(int64_t number) {
    return form_words[number % 2];
}

static void draw_lengths(kb_level level, kb_random *random, kb_case_sink *sink) {
    for (int n = 0; n <= efforts[level].one_form_to; n++) {
        const int64_t form = kb_random_below(random, 2);
        sink->add(sink, "form=%s,n=%d", form_of(form), n);
        if (n <= efforts[level].every_length_to) {
            sink->add(sink, "form=%s,n=%d", form_of(form + 1), n);
        }
    }
    char text[64];
    for (int i = 0; i < efforts[level].varied_cases; i++) {
        snprintf(text, sizeof text, "form=%s,n=%d", form_of(i),
                 kb_random_int(random, 1, i % 4 < 2 ? 20 : 200));
        kb_unary_add_varied(sink, text, random);
    }
    for (int edge = 128; edge <= efforts[level].longest; edge *= 2) {
        const int64_t form = kb_random_below(random, 2);
        sink->add(sink, "form=%s,n=%d", form_of(form), edge);
        snprintf(text, sizeof text, "form=%s,n=%d", form_of(form + 1), (int)kb_random_past(random, edge));
        kb_unary_add_varied(sink, text, random);
    }
}

static void draw_cases(kb_level level, kb_random *random, kb_case_sink *sink) {
    draw_lengths(level, random, sink);
    for (int form = 0; form < 2; form++) {
        sink->add(sink, "form=%s,n=%d", form_of(form), efforts[level].dense + 1);
        sink->add(sink, "form=%s,n=37,in_place=true", form_of(form));
        sink->add(sink, "form=%s,n=19,stride=16384", form_of(form)); /* a guard page after each element */
    }
    sink->add(sink, "n=0,stride=2,in_place=true,threads=2");
    sink->add(sink, "n=531,stride=2,in_place=true");
    sink->add(sink, "form=tanh,n=8209,threads=2");
    if (level != KB_LEVEL_QUICK) {
        /* qemu takes minutes to map such spans. */
        sink->add(sink, "n=5,stride=%d", 1 << 30);
        sink->add(sink, "form=tanh,n=19,stride=%d", 1 << 28);
        sink->add(sink, "n=1,threads=3");
        sink->add(sink, "n=40009,in_place=true,threads=2");
        sink->add(sink, "n=70001,threads=3");
        sink->add(sink, "form=tanh,n=20011,stride=3,in_place=true,threads=3");
        sink->add(sink, KB_VERY_LONG "n=%d", kb_costly_length(level));
        sink->add(sink, KB_HUGE "n=%lld", KB_PAST(31, 1) + 64);
        sink->add(sink, KB_HUGE "form=tanh,n=%lld", KB_PAST(31, 1) + 64);
    }
    if (level == KB_LEVEL_LONG) {
        sink->add(sink, KB_VERY_LONG "form=tanh,n=%d,threads=2", KB_PAST_2_24);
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
    .draw_cases = draw_cases,
    .validate = validate,
    .describe = describe,
    .work = count_work,
    .fill = fill,
    .reference = reference,
    .problem_size = sizeof(kb_gelu),
    .bind = bind,
    .value_classes = value_classes,
};
