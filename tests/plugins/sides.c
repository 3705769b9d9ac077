/* One side for tests of `kbench ab`. Macros choose how it differs from the other side:
 *   REPEATS  how many times `mine` does its work    WRONG    `mine` is off by one
 *   EXTRA    there is a second variant, `extra`     HELPER   it calls a function of another library
 *   CRASH    `mine` aborts on this call after its `prepare`, which only timing reaches */
#include <stdlib.h>

#include "kbench.h"

#ifndef REPEATS
#define REPEATS 1
#endif
#ifndef WRONG
#define WRONG 0
#endif
#ifndef CRASH
#define CRASH 0
#endif

void helper(void);

static int calls_since_prepare;

static bool supports(const void *problem) {
    const kb_gemm *p = problem;
    return !p->col_major && !p->transa && !p->transb && p->batch == 1 && p->alpha == 1 && p->beta == 0;
}

static int prepare(const void *problem, void **state) {
    (void)problem, (void)state;
    calls_since_prepare = 0;
#ifdef HELPER
    helper();
#endif
    return KB_OK;
}

static int multiply(const void *problem, void *state) {
    const kb_gemm *p = problem;
    (void)state;
    for (int64_t i = 0; i < p->m * p->n; i++) {
        volatile float sum = 0;
        for (int64_t l = 0; l < p->k; l++) {
            sum += p->a[i / p->n * p->lda + l] * p->b[l * p->ldb + i % p->n];
        }
        p->c[i / p->n * p->ldc + i % p->n] = sum;
    }
    return KB_OK;
}

static int run(const void *problem, void *state) {
    const kb_gemm *p = problem;
    if (++calls_since_prepare == CRASH) {
        abort();
    }
    for (int i = 0; i < REPEATS; i++) {
        multiply(problem, state);
    }
    if (WRONG) {
        p->c[0] += 1;
    }
    return KB_OK;
}

static const kb_variant variants[] = {
    {"gemm", "mine", NULL, sizeof(kb_gemm), .run = run, .supports = supports, .prepare = prepare},
#ifdef EXTRA
    {"gemm", "extra", NULL, sizeof(kb_gemm), .run = multiply, .supports = supports},
#endif
};

KB_PLUGIN(variants)
