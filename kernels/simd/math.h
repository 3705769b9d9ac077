/* exp and GELU on kb_vf, for every ISA. Neither branches on its input.
 *
 * Polynomials and the rational function are weighted minimax fits: iteratively reweighted least squares in
 * f64, on a Chebyshev grid. The coefficients were rounded to f32 one at a time, refitting the rest after
 * each. `make gelu-accuracy` measures the outcome.
 */
#ifndef KB_SIMD_MATH_H
#define KB_SIMD_MATH_H

#include "simd.h"

enum {
    KB_F32_EXPONENT_SHIFT = 23,
    KB_F32_EXPONENT_BIAS = 127,
};

/* A sum with this is rounded to a whole number, and its lowest bits hold the other term. */
#define KB_ROUNDER 0x1.8p23F

KB_INLINE kb_vf kb_horner(kb_vf higher, kb_vf x, float coefficient) {
    return kb_vf_fma(higher, x, kb_vf_set(coefficient));
}

/* a * b = n + fraction, with n whole and the fraction within 1/2. */
KB_INLINE kb_vf kb_split_product(kb_vf a, kb_vf b, int bias, kb_vf *exponent_bits) {
    const kb_vf rounder = kb_vf_set(KB_ROUNDER + (float)bias), rounded = kb_vf_fma(a, b, rounder);
    *exponent_bits = kb_bits_shift_left(rounded, KB_F32_EXPONENT_SHIFT);
    return kb_vf_fma(a, b, kb_vf_sub(rounder, rounded));
}

/* scale * 2^(sign * f) for |f| <= 1/2. `scale` is a power of 2 and `sign` 1 or -1, so both fold away. */
KB_INLINE kb_vf kb_exp2_fraction(kb_vf f, float sign, float scale) {
    kb_vf p = kb_vf_set(0.0013271541F * sign * scale);
    p = kb_horner(p, f, 0.00967136F * scale);
    p = kb_horner(p, f, 0.055507064F * sign * scale);
    p = kb_horner(p, f, 0.24022245F * scale);
    p = kb_horner(p, f, 0.693147F * sign * scale);
    return kb_horner(p, f, scale);
}

/* For x up to 88, or NaN. The relative error is at most 4 + 1.25 |x| units of 2^-24, and exp(0) is 1.
 * A result under 1.42 FLT_MIN is 0, never a denormal. */
KB_INLINE kb_vf kb_vf_exp(kb_vf x) {
    const kb_vf log2_e = kb_vf_set(1.44269504F);
    kb_vf half_power; /* 2^(n - 1), whose bits are all 0 at the clamp */
    const kb_vf f =
        kb_split_product(kb_vf_max(kb_vf_set(-87.25F), x), log2_e, KB_F32_EXPONENT_BIAS - 1, &half_power);
    return kb_vf_mul(kb_exp2_fraction(f, 1, 2), half_power);
}

/* GELU(x) = max(x, 0) - |x| * tail(|x|), which never cancels. With a = |x|:
 *
 *   erf:   tail = 2^(a * slope) / 2          slope = log2(erfc(a / sqrt(2))) / a, fitted
 *   tanh:  tail = 1 / (1 + 2^(-a * slope))   slope = -log2(e) * sqrt(8 / pi) * (1 + 0.044715 a^2)
 *
 * It is within 4 ULP for x >= -1, and within a relative 5e-5 wherever the result is a normal number. No
 * floating-point operation meets a denormal, which would cost some CPUs over 100 cycles.
 *
 * It comes in steps: magnitude, slope, tail, finish. One vector's whole chain of dependent operations is
 * longer than a CPU looks ahead, so they are faster in separate loops. */

/* Up to this, GELU rounds to x / 2. */
#define KB_GELU_TINY 0x1p-26F

/* |x|, or 0 where it is tiny, NaN, or so large that |x| * tail is under FLT_MIN. */
KB_INLINE kb_vf kb_gelu_magnitude(kb_vf x, bool tanh_form) {
    const kb_vf a = kb_vf_abs(x), end = kb_vf_set(tanh_form ? 10.100637F : 13.146247F);
    /* Adding this wraps KB_GELU_TINY around to the least integer, so one comparison tests both ends. */
    const kb_vf wrap = kb_bits_sub(kb_vf_set(-0.0F), kb_vf_set(KB_GELU_TINY));
    return kb_vf_keep(kb_bits_lt(kb_bits_add(a, wrap), kb_bits_add(end, wrap)), a);
}

KB_INLINE kb_vf kb_gelu_slope(kb_vf a, bool tanh_form) {
    if (tanh_form) {
        return kb_horner(kb_vf_mul(a, a), kb_vf_set(-0.10294324F), -2.3022082F);
    }
    /* The quotient is the smallest term, so its roundings count least. The fit leans up by 1.5e-5 at the far
     * end, so that the last normal results don't fall under FLT_MIN. */
    const kb_vf above = kb_horner(kb_horner(kb_vf_set(1.0929341F), a, 7.3421373F), a, 20.949257F);
    const kb_vf below = kb_horner(kb_horner(kb_vf_add(a, kb_vf_set(10.917102F)), a, 44.11166F), a, 80.09172F);
    return kb_horner(kb_vf_add(kb_vf_div(above, below), kb_vf_set(-0.72079974F)), a, -1.151103F);
}

/* a * tail, as a product of two parts, or for the tanh form their quotient. The tail alone can be a denormal,
 * so `a` takes its power of 2. Returns the first part. */
KB_INLINE kb_vf kb_gelu_tail(kb_vf a, kb_vf slope, bool tanh_form, kb_vf *second) {
    kb_vf power;
    if (tanh_form) {
        /* Both parts are scaled by 2^(n + 8). */
        const kb_vf f = kb_split_product(a, slope, KB_F32_EXPONENT_BIAS + 8, &power);
        *second = kb_vf_add(kb_exp2_fraction(f, -1, 0x1p8F), power);
        return kb_vf_mul(a, power);
    }
    /* The product is negated, so that an FMA can take it off. */
    *second = kb_exp2_fraction(kb_split_product(a, slope, 0, &power), 1, -0.5F);
    return kb_bits_add(a, power);
}

KB_INLINE kb_vf kb_gelu_finish(kb_vf x, kb_vf first, kb_vf second, bool tanh_form) {
    const kb_vf size = kb_vf_abs(x);
    const kb_vm not_tiny = kb_bits_lt(kb_vf_set(KB_GELU_TINY), size);
    /* Takes 1 off the exponent, or where that leaves none, half off the bits. */
    const kb_vf half_x = kb_bits_sub(x, kb_bits_min(kb_bits_shift_right(size, 1), kb_vf_set(0x1p-126F)));
    const kb_vf base = kb_vf_max(kb_vf_set(0), kb_vf_keep(not_tiny, x));
    const kb_vf y = tanh_form ? kb_vf_sub(base, kb_vf_div(first, second)) : kb_vf_fma(first, second, base);
    return kb_vf_select(not_tiny, y, half_x);
}

#endif
