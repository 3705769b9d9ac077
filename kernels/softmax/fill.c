/* The inputs on which softmax is checked. */
#include <float.h>
#include <math.h>

#include "definition.h"
#include "kbench/fills.h"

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
static void level(float *x, int64_t cols, kb_random *random) {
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
    {1, {level}},
    {1, {peaked}},
    {2, {masked_start, masked_elsewhere}},
    {5, {with_nan, with_masked_nan, ordinary, with_infinity, all_masked}},
};

bool kb_softmax_fill(const kb_fill_job *job) {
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
