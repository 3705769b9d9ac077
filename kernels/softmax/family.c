/* softmax as the judge sees it: fields, tensors, reference, inputs and edge sweep. */
#include <stdio.h>

#include "builtins.h"
#include "definitions.h"

/* Ids list fields in this order. */
enum {
    SOFTMAX_ROWS,
    SOFTMAX_COLS,
    SOFTMAX_STRIDE,
    SOFTMAX_IN_PLACE,
    SOFTMAX_FIELD_COUNT,
};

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

/* Each element takes a maximum, a difference, exp, a sum and a quotient. With 8 for exp, that is 12
 * instructions, each in the place of a multiply-add. */
static void count_work(const kb_value *values, kb_work *work) {
    (void)values;
    work->operations *= 5;
    work->weight = 2 * 12 / 5.0F;
}

/* The index of the tensor that is written. `x` is always 0. */
static int output_index(const kb_value *values) {
    return values[SOFTMAX_IN_PLACE].whole ? 0 : 1;
}

/* The reference, in f64, and its error bound. docs/operations.md derives the constants. */

/* The relative error of the term exp(-depth): 4 ULP for exp, and 3 roundings of its argument. */
static double term_error(double depth) {
    return KB_F32_ROUNDOFF * (8 + 3 * depth);
}

/* The relative error of the row's sum. `y` is the row's exact result. */
static double sum_error(const float *x, const double *y, int64_t cols, double largest) {
    double of_terms = 0, of_additions = 0;
    int64_t terms = 0, ones = 0;
    for (int64_t i = 0; i < cols; i++) {
        if (y[i] > 0) {
            of_terms += y[i] * term_error(largest - x[i]);
            /* An addition loses at most one rounding of the sum, and at most its smaller operand. */
            of_additions += y[i] < KB_F32_ROUNDOFF ? y[i] : KB_F32_ROUNDOFF;
            terms++;
            ones += x[i] == largest;
        }
    }
    const bool only_counts = ones == terms && terms <= 1 << FLT_MANT_DIG;
    return of_terms + (only_counts ? 0 : of_additions);
}

static void solve_row(const float *x, int64_t cols, double *y, double *bound) {
    double largest = -INFINITY, sum = 0;
    for (int64_t i = 0; i < cols; i++) {
        largest = x[i] > largest ? x[i] : largest;
    }
    /* A NaN, a +inf, or only -inf: each makes some difference NaN, and so the sum. */
    for (int64_t i = 0; i < cols; i++) {
        y[i] = exp(x[i] - largest);
        sum += y[i];
    }
    for (int64_t i = 0; i < cols; i++) {
        y[i] /= sum;
    }
    /* The 2 are the reciprocal and the product. A sum that loses a share s makes y larger by s / (1 - s). */
    const double lost = sum_error(x, y, cols, largest) + 2 * KB_F32_ROUNDOFF;
    for (int64_t i = 0; i < cols; i++) {
        const double relative = y[i] > 0 ? (term_error(largest - x[i]) + lost) / fmax(1 - lost, 0) : 0;
        /* An exp that builds 2^(n - 1) from its bits flushes the lowest normal results too. */
        bound[i] = isnan(sum) ? 0 : y[i] * relative + 2 * FLT_MIN;
    }
}

static void reference(const kb_reference_job *job) {
    const int64_t cols = job->values[SOFTMAX_COLS].whole, rows = cols ? job->values[SOFTMAX_ROWS].whole : 0;
    const float *x = job->dense[0];
    const kb_expected y = job->expected[output_index(job->values)];
#pragma omp parallel for if (rows > 1 && rows * cols > 1 << 21)
    for (int64_t row = 0; row < rows; row++) {
        if (!*job->stop) {
            solve_row(x + row * cols, cols, y.value + row * cols, y.bound + row * cols);
        }
    }
}

/* Inputs */

static const float SPREAD = 12;

typedef void row_pattern(float *x, int64_t cols, kb_random *random);

static void set_all(float *x, int64_t first, int64_t end, float value) {
    for (int64_t i = first; i < end; i++) {
        x[i] = value;
    }
}

static float either_sign(float value, kb_random *random) {
    return kb_random_next(random) & 1 ? value : -value;
}

/* Far from 0, where exp needs the maximum taken off, and a maximum that starts at 0 is wrong. */
static void shifted(float *x, int64_t cols, kb_random *random) {
    const float shift = either_sign(kb_random_next(random) & 1 ? 1000 : 1e5F, random);
    for (int64_t i = 0; i < cols; i++) {
        x[i] += shift;
    }
}

/* One value so far above the rest that a maximum which misses it overflows. */
static void towering(float *x, int64_t cols, kb_random *random) {
    x[kb_random_tail_or_any(random, cols)] = 110;
}

/* Takes exp through its whole range, and into underflow. */
static void wide(float *x, int64_t cols, kb_random *random) {
    kb_fill_uniform_f32(x, cols, 55, random);
}

static void extreme(float *x, int64_t cols, kb_random *random) {
    static const float extremes[] = {FLT_MAX, -FLT_MAX, -FLT_MAX, 1e30F, -1e9F, FLT_TRUE_MIN, -0.0F};
    if (kb_random_one_in(random, 4)) {
        set_all(x, 0, cols, -FLT_MAX);
        return;
    }
    for (int i = 0; i < 3; i++) {
        x[kb_random_tail_or_any(random, cols)] =
            extremes[kb_random_below(random, sizeof extremes / sizeof extremes[0])];
    }
}

/* The sum is a count, and exact, so one lost or doubled term shows in a row of 500,000. */
static void flat(float *x, int64_t cols, kb_random *random) {
    (void)random;
    set_all(x, 1, cols, x[0]);
}

/* The sum is all but one term, so every element has a tight bound, however long the row. */
static void peaked(float *x, int64_t cols, kb_random *random) {
    x[kb_random_tail_or_any(random, cols)] = SPREAD + 30;
}

static void masked_start(float *x, int64_t cols, kb_random *random) {
    set_all(x, 0, kb_random_tail_or_any(random, cols), -INFINITY);
}

static void masked_elsewhere(float *x, int64_t cols, kb_random *random) {
    const int64_t first = kb_random_between(random, 1, cols);
    set_all(x, first, kb_random_next(random) & 1 ? cols : kb_random_between(random, first, cols), -INFINITY);
    for (int64_t i = 0; i < cols / 8; i++) {
        x[kb_random_between(random, 1, cols - 1)] = -INFINITY;
    }
}

static void with_nan(float *x, int64_t cols, kb_random *random) {
    x[kb_random_tail_or_any(random, cols)] = either_sign(NAN, random);
}

/* A kernel that skips what is masked may skip the NaN. */
static void with_masked_nan(float *x, int64_t cols, kb_random *random) {
    set_all(x, 0, cols - 1, -INFINITY);
    x[kb_random_below(random, cols)] = NAN;
}

static void with_infinity(float *x, int64_t cols, kb_random *random) {
    x[kb_random_tail_or_any(random, cols)] = INFINITY;
}

static void all_masked(float *x, int64_t cols, kb_random *random) {
    (void)random;
    set_all(x, 0, cols, -INFINITY);
}

static void ordinary(float *x, int64_t cols, kb_random *random) {
    kb_fill_uniform_f32(x, cols, SPREAD, random);
}

/* Rows take a round's patterns in turn, from a random one on. The rounds go from what every library must
 * do to what some get wrong, so that such a weakness hides nothing else. */
static const struct {
    int count;
    row_pattern *patterns[5];
} rounds[] = {
    {4, {shifted, towering, wide, extreme}},
    {1, {flat}},
    {1, {peaked}},
    {2, {masked_start, masked_elsewhere}},
    {5, {with_nan, with_masked_nan, ordinary, with_infinity, all_masked}},
};

static bool fill(const kb_fill_job *job) {
    const int64_t cols = job->values[SOFTMAX_COLS].whole, rows = cols ? job->values[SOFTMAX_ROWS].whole : 0;
    const bool special =
        job->kind == KB_FILL_SPECIAL && rows > 0 && job->round < (int)(sizeof rounds / sizeof rounds[0]);
    if (!special && (job->kind != KB_FILL_RANDOM || job->round > 0)) {
        return false;
    }
    float *x = job->dense[0];
    ordinary(x, rows * cols, job->random);
    if (special) {
        const int64_t start = kb_random_below(job->random, rounds[job->round].count);
        for (int64_t row = 0; row < rows; row++) {
            rounds[job->round].patterns[(start + row) % rounds[job->round].count](x + row * cols, cols,
                                                                                  job->random);
        }
    }
    return true;
}

/* The edge sweep */

static const struct {
    int every_length_to; /* normal: past two unrolled rows of four 512-bit vectors */
    int every_height_to;
    int varied_cases;
    int longest; /* of the rows that pass cache blocks */
} efforts[KB_LEVEL_COUNT] = {
    [KB_LEVEL_QUICK] = {35, 3, 12, 256},
    [KB_LEVEL_NORMAL] = {130, 18, 24, 1 << 14},
    [KB_LEVEL_LONG] = {1100, 130, 1500, 1 << 21},
};

/* Enough for each pattern of the special check to have a row. */
enum {
    ROWS = 5
};

static const char *const always[] = {
    "rows=0,cols=7",
    "rows=0,cols=0,in_place=true,threads=2",
    "cols=1",
    "rows=37,cols=3",
    "rows=19,cols=21,stride=2,in_place=true",
    "rows=3,cols=7,stride=16384", /* a guard page after each element */
    "rows=2,cols=2067,in_place=true",
    "cols=2051,stride=2",
};

static const char *const beyond_quick[] = {
    "cols=5,stride=1073741824", /* qemu takes minutes to map such spans */
    "rows=5,cols=4,stride=268435456",
    "rows=3,cols=0,threads=3",
    "cols=1,threads=3",
    "rows=4099,cols=5,threads=2",
    "rows=257,cols=128,in_place=true,threads=3",
    "rows=263,cols=67,stride=3,threads=2",
    "rows=7,cols=4111,threads=3",
    "cols=20011,threads=2",
    "cols=25013,stride=2,in_place=true,threads=3",
    "rows=2,cols=33023,in_place=true,threads=3",
    "cols=131075",
};

static void add_varied(kb_case_sink *sink, int64_t rows, int64_t cols, kb_random *random) {
    char text[64];
    snprintf(text, sizeof text, "rows=%d,cols=%d", (int)rows, (int)cols);
    kb_unary_add_varied(sink, text, random);
}

static void draw_cases(kb_level level, kb_random *random, kb_case_sink *sink) {
    for (int cols = 0; cols <= efforts[level].every_length_to; cols++) {
        sink->add(sink, "rows=%d,cols=%d", ROWS, cols);
    }
    for (int rows = 1; rows <= efforts[level].every_height_to; rows++) {
        sink->add(sink, "rows=%d,cols=%d", rows, kb_random_int(random, 2, 40));
    }
    for (int i = 0; i < efforts[level].varied_cases; i++) {
        const int64_t rows = kb_random_between(random, 1, 9);
        add_varied(sink, rows, kb_random_between(random, 1, i % 2 ? 17 : 150), random);
    }
    for (int edge = 256; edge <= efforts[level].longest; edge *= 2) {
        sink->add(sink, "rows=2,cols=%d", edge);
        add_varied(sink, ROWS, kb_random_past(random, edge), random);
    }
    for (size_t i = 0; i < sizeof always / sizeof always[0]; i++) {
        sink->add(sink, "%s", always[i]);
    }
    for (size_t i = 0; i < sizeof beyond_quick / sizeof beyond_quick[0] && level != KB_LEVEL_QUICK; i++) {
        sink->add(sink, "%s", beyond_quick[i]);
    }
    if (level == KB_LEVEL_QUICK) {
        sink->add(sink, "cols=16411,threads=2");
    } else {
        sink->add(sink, KB_VERY_LONG "cols=%d", kb_costly_length(level));
        sink->add(sink, KB_VERY_LONG "rows=%d,cols=1", kb_costly_length(level));
        sink->add(sink, KB_HUGE "rows=%lld,cols=1024", KB_PAST(31, 1024));
    }
}

static void bind(const kb_value *values, const kb_tensor *tensors, void *const *data, int threads,
                 void *problem) {
    *(kb_softmax *)problem = (kb_softmax){
        .rows = values[SOFTMAX_ROWS].whole,
        .cols = values[SOFTMAX_COLS].whole,
        .row_stride = tensors[0].strides[0],
        .stride = tensors[0].strides[1],
        .x = data[0],
        .y = data[output_index(values)],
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
    .draw_cases = draw_cases,
    .validate = validate,
    .describe = describe,
    .work = count_work,
    .fill = fill,
    .reference = reference,
    .problem_size = sizeof(kb_softmax),
    .bind = bind,
    .value_classes = value_classes,
};
