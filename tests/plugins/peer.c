/* A GELU for the tests of the survey's peers. NAN_TO_ZERO is wrong only on NaN, SMALL_TO_ONE only on denormal
 * numbers, and WRONG everywhere. */
#include <math.h>

#include "kbench.h"

static bool supports(const void *problem) {
    const kb_gelu *p = problem;
    return !p->tanh_form && p->stride == 1;
}

static int run(const void *problem, void *state) {
    const kb_gelu *p = problem;
    (void)state;
    for (int64_t i = 0; i < p->n; i++) {
        const double x = p->x[i];
        p->y[i] = x == -INFINITY ? 0 : (float)(x * erfc(-x / sqrt(2)) / 2);
#if defined(NAN_TO_ZERO)
        p->y[i] = isnan(x) ? 0 : p->y[i];
#elif defined(SMALL_TO_ONE)
        p->y[i] = fpclassify((float)x) == FP_SUBNORMAL ? 1 : p->y[i];
#else
        p->y[i] += 1;
#endif
    }
    return KB_OK;
}

static const kb_variant variants[] = {
    {"gelu", "peer", NULL, sizeof(kb_gelu), .run = run, .supports = supports}};

KB_PLUGIN(variants)
