/* Deliberately broken GELU kernels, and two right ones. Most support only the cases on which their fault can
 * show, or only short ones, which saves time and can only make the fault harder to find. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "kbench.h"

typedef float element_function(float x, bool tanh_form);

/* As most libraries write it, with no relative accuracy for negative x. */
static float half_of_sum(float x, bool tanh_form) {
    return 0.5F * (1 + (tanh_form ? tanhf(0.7978846F * (x + 0.044715F * x * x * x)) : erff(0.70710678F * x)));
}

static float right(float x, bool tanh_form) {
    return x == -INFINITY ? 0 : x * half_of_sum(x, tanh_form);
}

/* Abramowitz and Stegun's formula 7.1.26, which many libraries use. It errs by 1.5e-7 before any rounding. */
static float right_by_polynomial(float x, bool tanh_form) {
    if (tanh_form || isinf(x)) {
        return right(x, tanh_form);
    }
    const float s = fabsf(x) * 0.70710678F, t = 1 / (1 + 0.3275911F * s);
    const float p =
        0.254829592F + t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F)));
    return 0.5F * x * (1 + copysignf(1 - t * p * expf(-s * s), x));
}

static float always_tanh(float x, bool tanh_form) {
    (void)tanh_form;
    return right(x, true);
}

static float always_erf(float x, bool tanh_form) {
    (void)tanh_form;
    return right(x, false);
}

static float nan_for_minus_infinity(float x, bool tanh_form) {
    return x * half_of_sum(x, tanh_form);
}

static float nan_for_infinity(float x, bool tanh_form) {
    return x == INFINITY ? NAN : right(x, tanh_form);
}

static float halves_last(float x, bool tanh_form) {
    return x > 0 ? x * (2 * half_of_sum(x, tanh_form)) * 0.5F : right(x, tanh_form);
}

static float nan_as_exp_underflows(float x, bool tanh_form) {
    return x > -13.25F && x < -13.23F ? NAN : right(x, tanh_form);
}

static float loses_nan(float x, bool tanh_form) {
    return right(fmaxf(x, -FLT_MAX), tanh_form);
}

static float clamps_too_early(float x, bool tanh_form) {
    return x < -4 ? 0 : right(x, tanh_form);
}

static float clamps_only_phi(float x, bool tanh_form) {
    return x < -6 && isfinite(x) ? x * 1e-9F : right(x, tanh_form);
}

static float poor_near_one_point(float x, bool tanh_form) {
    return right(x, tanh_form) + (fabsf(x + 5.5F) < 5e-4F ? 3e-3F : 0);
}

static float keeps_16_bits(float x, bool tanh_form) {
    float y = right(x, tanh_form);
    uint32_t bits = 0;
    memcpy(&bits, &y, sizeof bits);
    bits &= ~0xffU;
    memcpy(&y, &bits, sizeof y);
    return y;
}

static int apply(const kb_gelu *p, element_function *function, int64_t first, int64_t end) {
    for (int64_t i = first; i < end; i++) {
        p->y[i * p->stride] = function(p->x[i * p->stride], p->tanh_form);
    }
    return KB_OK;
}

typedef struct elementwise {
    element_function *function;
} elementwise;

static int run_elementwise(const void *problem, void *state) {
    const kb_gelu *p = problem;
    return apply(p, ((const elementwise *)state)->function, 0, p->n);
}

/* Starts a `run` function with its `supports`. The body follows, and both see the kb_gelu as p. */
#define KERNEL(name, condition)                                                 \
    static bool name##_supports(const void *problem) {                          \
        const kb_gelu *p = problem;                                             \
        return condition;                                                       \
    }                                                                           \
    static void name##_body(const kb_gelu *p);                                  \
    static int name(const void *problem, __attribute__((unused)) void *state) { \
        name##_body(problem);                                                   \
        return KB_OK;                                                           \
    }                                                                           \
    static void name##_body(const kb_gelu *p)

KERNEL(skips_one_tail, p->n == 59) {
    apply(p, right, 0, p->n - 1);
}

KERNEL(reads_whole_vector, p->n % 4 && p->n < 8 && p->stride == 1) {
    (void)*(const volatile float *)(p->x + (p->n | 3));
    apply(p, right, 0, p->n);
}

KERNEL(overlaps_last_vector, p->n > 8 && p->n < 40 && p->n % 8) {
    apply(p, right, 0, p->n - p->n % 8);
    apply(p, right, p->n - 8, p->n);
}

KERNEL(writes_between_elements, p->stride > 1 && p->stride < 20 && p->n > 1) {
    apply(p, right, 0, p->n);
    p->y[1] = 0;
}

KERNEL(offset_in_32_bits, p->stride > 1 << 20) {
    for (int64_t i = 0; i < p->n; i++) {
        p->y[i * p->stride] = right(p->x[(uint32_t)(i * p->stride)], p->tanh_form);
    }
}

KERNEL(threads_drop_remainder, p->threads > 1 && p->n > 10000) {
    apply(p, right, 0, p->n - p->n % p->threads);
}

static bool short_and_plain(const void *problem) {
    const kb_gelu *p = problem;
    return p->n > 0 && p->n <= 24 && p->stride == 1;
}

static bool dense(const void *problem) {
    const kb_gelu *p = problem;
    return p->n > 100000 && p->n < 1 << 22 && !p->tanh_form;
}

#define NAMED(text) .family = "gelu", .name = (text), .problem_size = sizeof(kb_gelu)
#define ELEMENTWISE(function, cases)                                                               \
    {                                                                                              \
        NAMED(#function), .run = run_elementwise, .supports = (cases), .context = &(elementwise) { \
            function                                                                               \
        }                                                                                          \
    }
#define LOOP(function) \
    { NAMED(#function), .run = (function), .supports = function##_supports }

static const kb_variant variants[] = {
    ELEMENTWISE(right, NULL),
    ELEMENTWISE(right_by_polynomial, NULL),
    ELEMENTWISE(always_tanh, short_and_plain),
    ELEMENTWISE(always_erf, short_and_plain),
    ELEMENTWISE(nan_for_minus_infinity, short_and_plain),
    ELEMENTWISE(nan_for_infinity, short_and_plain),
    ELEMENTWISE(halves_last, short_and_plain),
    ELEMENTWISE(nan_as_exp_underflows, short_and_plain),
    ELEMENTWISE(loses_nan, short_and_plain),
    ELEMENTWISE(clamps_too_early, short_and_plain),
    ELEMENTWISE(clamps_only_phi, short_and_plain),
    ELEMENTWISE(poor_near_one_point, dense),
    ELEMENTWISE(keeps_16_bits, short_and_plain),
    LOOP(skips_one_tail),
    LOOP(reads_whole_vector),
    LOOP(overlaps_last_vector),
    LOOP(writes_between_elements),
    LOOP(offset_in_32_bits),
    LOOP(threads_drop_remainder),
};

KB_PLUGIN(variants)
