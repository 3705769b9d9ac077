/* gemm by its definition, in f64, and its error bound. docs/checks.md derives the constants. */
#include <float.h>
#include <math.h>

#include "definition.h"

/* Columns are taken in strips, so that B's strip stays in cache from one row of A to the next. */
enum {
    STRIP = 256
};

static const double UNIT_ROUNDOFF = 0x1p-24;
/* Roundings that a sum of zero-mean terms exceeds with probability under 1e-15, for any k. */
static const double ZERO_MEAN_ROUNDINGS = 18;
/* The same for the k additions onto beta * C, in units of sqrt(k). */
static const double CARRIED_ROUNDINGS = 5;

typedef struct roundings {
    double of_products, of_old_c;
} roundings;

static roundings roundings_for(kb_fill kind, double k) {
    /* The 2 are the scaling by alpha or beta, and the addition of the two parts. */
    if (kind == KB_FILL_GIVEN) {
        double worst = expm1((k + 2) * UNIT_ROUNDOFF) / UNIT_ROUNDOFF;
        return (roundings){worst, worst};
    }
    return (roundings){fmin(k, ZERO_MEAN_ROUNDINGS) + 2, fmin(k, CARRIED_ROUNDINGS * sqrt(k)) + 2};
}

/* One row of A times `width` columns of B: the sums of the products and of their magnitudes. */
static void sum_products(const float *a_row, const float *b, int64_t k, int64_t n, int64_t width,
                         double *restrict sums, double *restrict magnitudes) {
    for (int64_t p = 0; p < k; p++) {
#pragma omp simd
        for (int64_t j = 0; j < width; j++) {
            double product = (double)a_row[p] * b[p * n + j];
            sums[j] += product;
            magnitudes[j] += fabs(product);
        }
    }
}

/* The same for one column, without the terms that are infinite. */
static double finite_magnitude(const float *a_row, const float *b, int64_t k, int64_t n) {
    double magnitude = 0;
    for (int64_t p = 0; p < k; p++) {
        double product = (double)a_row[p] * b[p * n];
        magnitude += isfinite(product) ? fabs(product) : 0;
    }
    return magnitude;
}

/* `magnitude` is the sum of the products' magnitudes, and `old` is beta * C. */
static double bound_for(roundings count, double k, double alpha, double magnitude, double old) {
    const double scaled = fabs(alpha) * magnitude, carried = isfinite(old) ? fabs(old) : 0;
    /* Every product and every partial sum may be flushed to zero. */
    const double flushed = FLT_MIN * (1 + 2 * k * fmax(1, fabs(alpha)));
    const double bound = UNIT_ROUNDOFF * (count.of_products * scaled + count.of_old_c * carried) + flushed;
    /* Given values may overflow in one order of summation and not in another. */
    return fmax(magnitude, scaled + carried) + bound > FLT_MAX ? INFINITY : bound;
}

static bool overflows(double alpha, float x) {
    return isfinite(x) && fabs(alpha * x) > FLT_MAX;
}

static bool underflows(double alpha, float x) {
    return x != 0 && fabs(alpha * x) < FLT_MIN;
}

static bool any_leaves_range(double alpha, const float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (overflows(alpha, values[i]) || underflows(alpha, values[i])) {
            return true;
        }
    }
    return false;
}

/* A kernel may scale A or B by alpha before it multiplies them, as Netlib does. A factor can then overflow,
 * or be flushed and take its whole term with it. This adds what that can cost each of `width` columns. */
static void sum_scaling_losses(const float *a_row, const float *b, gemm_terms t, int64_t width,
                               double *losses) {
    for (int64_t p = 0; p < t.k; p++) {
        for (int64_t j = 0; j < width; j++) {
            const float x = a_row[p], y = b[p * t.n + j];
            if (overflows(t.alpha, x) || overflows(t.alpha, y)) {
                losses[j] = INFINITY;
            } else if (underflows(t.alpha, x) || underflows(t.alpha, y)) {
                losses[j] += fabs(t.alpha * x * y);
            }
        }
    }
}

typedef struct job {
    gemm_terms t; /* with k = 0 where A and B are not read */
    kb_fill kind;
    roundings count;
    const float *a, *b, *c;
    kb_expected expected;
    bool scaling_loses; /* only given values are so extreme that it matters */
} job;

/* Up to STRIP elements of one row of C, from column `first` on. */
static void solve_strip(const job *self, int64_t item, int64_t i, int64_t first) {
    const gemm_terms t = self->t;
    const int64_t row = item * t.m + i, width = t.n - first < STRIP ? t.n - first : STRIP;
    const float *a_row = self->a + row * t.k, *b = self->b + (t.k ? item * t.k * t.n + first : 0);
    double sums[STRIP] = {0}, magnitudes[STRIP] = {0}, losses[STRIP] = {0};
    sum_products(a_row, b, t.k, t.n, width, sums, magnitudes);
    if (self->scaling_loses) {
        sum_scaling_losses(a_row, b, t, width, losses);
    }

    for (int64_t j = 0; j < width; j++) {
        const int64_t at = row * t.n + first + j;
        const double old = t.beta == 0 ? 0 : t.beta * self->c[at], value = t.alpha * sums[j] + old;
        double bound = 0;
        if (self->kind != KB_FILL_EXACT && isfinite(value)) {
            bound = bound_for(self->count, (double)t.k, t.alpha, magnitudes[j], old) + losses[j];
        } else if (self->kind == KB_FILL_GIVEN && isinf(value)) {
            /* An overflow of the other sign would turn it into NaN. */
            const double rest = t.k ? finite_magnitude(a_row, b + j, t.k, t.n) : 0;
            bound = isinf(bound_for(self->count, (double)t.k, t.alpha, rest, old) + losses[j]) ? INFINITY : 0;
        }
        self->expected.value[at] = value;
        self->expected.bound[at] = bound;
    }
}

void kb_gemm_reference(const kb_value *values, kb_fill kind, const void *const *dense,
                       const kb_expected *expected, const atomic_int *stop) {
    gemm_terms t = gemm_terms_of(values);
    t.k = t.alpha == 0 ? 0 : t.k;
    /* The other axes of an empty C may be too long to count through. */
    if (t.batch == 0 || t.m == 0 || t.n == 0) {
        return;
    }
    const bool scaling_loses =
        kind == KB_FILL_GIVEN && (any_leaves_range(t.alpha, dense[GEMM_A], t.batch * t.m * t.k) ||
                                  any_leaves_range(t.alpha, dense[GEMM_B], t.batch * t.k * t.n));
    const job self = {t,
                      kind,
                      roundings_for(kind, (double)t.k),
                      dense[GEMM_A],
                      dense[GEMM_B],
                      dense[GEMM_C],
                      expected[GEMM_C],
                      scaling_loses};
    const bool large = (double)t.batch * (double)t.m * (double)t.n * ((double)t.k + 1) > 3e7;
#pragma omp parallel for collapse(3) if (large)
    for (int64_t item = 0; item < t.batch; item++) {
        for (int64_t first = 0; first < t.n; first += STRIP) {
            for (int64_t i = 0; i < t.m; i++) {
                if (!*stop) {
                    solve_strip(&self, item, i, first);
                }
            }
        }
    }
}
