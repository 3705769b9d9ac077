/* The rounding error of a sum of products in f32, for the references. docs/checks.md derives it. */
#ifndef KB_SUM_RATES_H
#define KB_SUM_RATES_H

#include <math.h>

#include "family.h"

/* The most that rounding can cost, as shares of the products' magnitudes and of what they are added onto. */
typedef struct kb_sum_rates {
    double of_products, of_start;
} kb_sum_rates;

/* For `terms` products, where one rounding errs by a share of up to `unit`. */
static inline kb_sum_rates kb_sum_rates_for(kb_fill kind, double terms, double unit) {
    /* Roundings that a sum of zero-mean terms exceeds with probability under 1e-15, for any length; and the
     * same for the additions onto a start value, in units of sqrt(terms). */
    const double zero_mean = 18, carried = 5;
    /* The 2 are a scaling, and the addition of the two parts. */
    if (kind == KB_FILL_GIVEN) {
        const double worst = expm1((terms + 2) * unit);
        return (kb_sum_rates){worst, worst};
    }
    return (kb_sum_rates){(fmin(terms, zero_mean) + 2) * unit,
                          (fmin(terms, carried * sqrt(terms)) + 2) * unit};
}

#endif
