/* embedding_bag by its definition, in f64, and its error bound. docs/operations.md derives it. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "definition.h"

/* Roundings that a sum of independent zero-mean terms exceeds with probability under 1e-15, as for gemm. */
static const double ZERO_MEAN_ROUNDINGS = 18;
/* Two products and a bias in a term, then a reciprocal and a product for the mean. */
static const double OTHER_ROUNDINGS = 5;

typedef struct solver {
    bag_terms t;
    kb_fill kind;
    const void *const *dense;
    kb_expected expected;
} solver;

static int by_value(const void *first, const void *second) {
    const int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

/* How often a bag names its commonest row; or its length, which is no less, if there is no memory. */
static int64_t most_repeats(const solver *self, int64_t start, int64_t length) {
    int64_t *rows = calloc((size_t)length, sizeof *rows), most = 1;
    if (!rows) {
        return length;
    }
    for (int64_t i = 0; i < length; i++) {
        rows[i] = bag_whole_at(&self->t, self->dense[BAG_INDICES], start + i);
    }
    qsort(rows, (size_t)length, sizeof *rows, by_value);
    for (int64_t i = 1; i < length; i++) {
        most += rows[i] == rows[i - most];
    }
    free(rows);
    return most;
}

/* The bound, as a share of the sum of the terms' magnitudes. */
static double relative_bound(const solver *self, int64_t start, int64_t length) {
    double additions = (double)length;
    if (self->kind == KB_FILL_RANDOM && additions > ZERO_MEAN_ROUNDINGS) {
        additions = fmin(additions, ZERO_MEAN_ROUNDINGS * (double)most_repeats(self, start, length));
    }
    /* A kernel may add a u8 row's bias and its scaled values one after the other. */
    return expm1((additions * (self->t.type == KB_U8 ? 2 : 1) + OTHER_ROUNDINGS) * KB_F32_ROUNDOFF);
}

static double finite_magnitude(double value) {
    return isfinite(value) ? fabs(value) : 0;
}

/* Adds one row to a bag's sums, and its finite terms to their magnitudes. Returns how far off the row can be
 * for leaving f32's range on the way. */
static double add_row(const solver *self, int64_t row, double weight, double *sums, double *magnitudes) {
    const bag_terms *t = &self->t;
    float pair[2] = {1, 0};
    if (t->type == KB_U8) {
        memcpy(pair, bag_pair_of(t, self->dense, row), sizeof pair);
    }
    for (int64_t column = 0; column < t->dim; column++) {
        const double scaled =
            pair[0] * kb_element_get(t->type, self->dense[BAG_TABLE], row * t->width + column);
        sums[column] += weight * (scaled + pair[1]);
        magnitudes[column] += finite_magnitude(weight * scaled) + finite_magnitude(weight * pair[1]);
    }
    const double gain = fmax(1, finite_magnitude(weight));
    if (t->type != KB_U8) {
        return 2 * FLT_MIN;
    }
    /* weight * scale may be formed first, and overflow or be flushed. An infinite weight makes NaN of parts
     * with opposite signs, but not of their sum. */
    const double reach = gain * (UINT8_MAX * finite_magnitude(pair[0]) + finite_magnitude(pair[1]));
    return reach > FLT_MAX || isinf(weight) ? INFINITY : 2 * (UINT8_MAX + 1) * gain * FLT_MIN;
}

static void solve_bag(const solver *self, int64_t bag) {
    const bag_terms *t = &self->t;
    const int64_t start = bag_whole_at(t, self->dense[BAG_OFFSETS], bag);
    const int64_t length = bag_whole_at(t, self->dense[BAG_OFFSETS], bag + 1) - start;
    double *sums = self->expected.value + bag * t->dim, *bounds = self->expected.bound + bag * t->dim;
    memset(sums, 0, (size_t)t->dim * sizeof *sums);
    memset(bounds, 0, (size_t)t->dim * sizeof *bounds);
    double lost = FLT_MIN;
    for (int64_t place = 0; place < length; place++) {
        const int64_t weight_at = t->weighting == KB_WEIGHTS_PER_INDEX ? start + place : place;
        const double weight = t->weight_count ? ((const float *)self->dense[BAG_WEIGHTS])[weight_at] : 1;
        lost += add_row(self, bag_whole_at(t, self->dense[BAG_INDICES], start + place), weight, sums, bounds);
    }

    const double relative = relative_bound(self, start, length);
    const double divisor = t->mean && length ? (double)length : 1;
    for (int64_t column = 0; column < t->dim; column++) {
        const double magnitude = bounds[column];
        /* Given values may overflow in one order of summation and not in another. */
        const bool may_overflow = isinf(lost) || magnitude * (1 + relative) > FLT_MAX;
        sums[column] /= divisor;
        if (may_overflow && !isnan(sums[column])) {
            bounds[column] = INFINITY;
        } else if (self->kind == KB_FILL_EXACT || !isfinite(sums[column])) {
            bounds[column] = 0;
        } else {
            bounds[column] = relative * magnitude / divisor + lost;
        }
    }
}

void kb_bag_reference(const kb_reference_job *job) {
    const solver self = {kb_bag_terms_of(job->values), job->kind, job->dense, job->expected[BAG_OUT]};
    const bool large = (double)self.t.total * (double)self.t.dim > 3e6;
#pragma omp parallel for schedule(dynamic, 16) if (large)
    for (int64_t bag = 0; bag < self.t.bags; bag++) {
        if (!*job->stop) {
            solve_bag(&self, bag);
        }
    }
}
