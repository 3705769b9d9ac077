/* How far a right kernel may be from a reference that works in f64. docs/checks.md derives the bounds. */
#ifndef KBENCH_BOUNDS_H
#define KBENCH_BOUNDS_H

#include "dtype.h"

/* The share of a result that one rounding to f32 may lose. */
#define KB_F32_ROUNDOFF (FLT_EPSILON / 2.0)

/* The same for any float type. */
static inline double kb_roundoff(kb_dtype type) {
    return kb_spacing_at(type, 1) / 2;
}

/* Whether f32 arithmetic may flush this value to zero. */
static inline bool kb_is_denormal(double value) {
    return value != 0 && fabs(value) < FLT_MIN;
}

/* For a result that went through this many roundings to `type`, and no cancellation. A library's exp or
 * tanh counts as 8. It allows for underflow, and is 0 for NaN and infinities, which must match. */
static inline double kb_rounding_bound(kb_dtype type, double value, double roundings) {
    return isfinite(value)
               ? fabs(value) * roundings * kb_roundoff(type) + kb_dtype_traits_of(type)->least_normal
               : 0;
}

/* A sum, with what its bound needs to know. It starts as all zeros. */
typedef struct kb_sum {
    double value, magnitude, terms;
    bool has_fractions;
} kb_sum;

static inline void kb_sum_add(kb_sum *sum, double term) {
    sum->value += term;
    sum->magnitude += fabs(term);
    sum->terms += 1;
    sum->has_fractions = sum->has_fractions || term != rint(term);
}

/* For adding the terms in `type`, in any order, where each term was rounded up to twice. It is 0 where all
 * partial sums are whole numbers that the type holds, as on the inputs of the `exact` check. */
static inline double kb_sum_bound(kb_dtype type, const kb_sum *sum) {
    const double unit = kb_roundoff(type);
    if (!isfinite(sum->value) || (!sum->has_fractions && sum->magnitude * unit <= 1)) {
        return 0;
    }
    return sum->magnitude * expm1((sum->terms + 1) * unit) +
           sum->terms * kb_dtype_traits_of(type)->least_normal;
}

/* The most that rounding can cost a sum of products, as shares of the products' magnitudes and of what they
 * are added onto. */
typedef struct kb_sum_rates {
    double of_products, of_start;
} kb_sum_rates;

/* For `terms` products, where one rounding errs by a share of up to `unit`. Products that are independent and
 * have a mean of zero get a far tighter bound than kb_sum_bound's. */
static inline kb_sum_rates kb_sum_rates_for(bool zero_mean, double terms, double unit) {
    /* Roundings that a sum of zero-mean terms exceeds with probability under 1e-15, for any length; and the
     * same for the additions onto a start value, in units of sqrt(terms). */
    const double likely = 18, carried = 5;
    /* The 2 are a scaling, and the addition of the two parts. */
    const double worst = zero_mean ? 0 : expm1((terms + 2) * unit);
    const kb_sum_rates rates = {zero_mean ? (fmin(terms, likely) + 2) * unit : worst,
                                zero_mean ? (fmin(terms, carried * sqrt(terms)) + 2) * unit : worst};
    return rates;
}

#endif
