/* GELU as the judge sees it, in the gelu family and as a post-op. No kernel uses this.
 * docs/operations.md derives the bound. */
#ifndef KB_GELU_DEFINITION_H
#define KB_GELU_DEFINITION_H

#include <float.h>
#include <math.h>
#include <stdbool.h>

/* Neither form is written as 1 + something, which would cancel for negative x. */
static inline double kb_gelu_exact(double x, bool tanh_form) {
    if (isinf(x)) {
        return x > 0 ? x : 0;
    }
    if (tanh_form) {
        return x / (1 + exp(-sqrt(8 / M_PI) * (x + 0.044715 * x * x * x)));
    }
    return x * erfc(-x * M_SQRT1_2) / 2;
}

/* How far an f32 GELU of exactly x may be from kb_gelu_exact. It is always finite. */
static inline double kb_gelu_bound(double x) {
    /* x/2 * (1 + erf), where erf or tanh is off by 16 units; then the sum and the product are rounded. */
    const double units = 16.0 / 2 + 2;
    /* From here down, erf and tanh are -1 even in f64, so their error no longer grows with x. */
    const double saturated = -9;
    return isfinite(x) ? units * 0x1p-24 * fabs(fmax(x, saturated)) + FLT_MIN : FLT_MIN;
}

#endif
