/* A complete kbench plugin. In a checkout, -Ikernels takes the place of pkg-config:
 *   cc -O2 -shared -fPIC $(pkg-config --cflags kbench) example.c -o example.so */
#include "kbench.h"

/* Cases that it declines are skipped. */
static bool supports(const void *problem) {
    const kb_gemm *p = problem;
    return p->batch == 1 && !p->col_major && !p->transa && !p->transb;
}

static int run(const void *problem, void *state) {
    const kb_gemm *p = problem;
    (void)state;
    for (int64_t i = 0; i < p->m; i++) {
        for (int64_t j = 0; j < p->n; j++) {
            float sum = 0, *c = &p->c[i * p->ldc + j];
            /* As in BLAS, a factor of 0 means that its operands are not read: they may hold NaN. */
            for (int64_t l = 0; l < p->k && p->alpha != 0; l++) {
                sum += p->a[i * p->lda + l] * p->b[l * p->ldb + j];
            }
            *c = p->alpha * sum + (p->beta != 0 ? p->beta * *c : 0);
        }
    }
    return KB_OK;
}

static const kb_variant variants[] = {
    {.family = "gemm", .name = "example", .problem_size = sizeof(kb_gemm), .run = run, .supports = supports},
};
KB_PLUGIN(variants)
