/* The inputs on which gelu is checked. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "fields.h"
#include "kbench/fills.h"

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

bool kb_gelu_fill(const kb_fill_job *job) {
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
