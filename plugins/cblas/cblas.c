#include "cblas.h"

#include <string.h>

enum {
    ROW_MAJOR = 101,
    COL_MAJOR = 102,
    NO_TRANS = 111,
    TRANS = 112
};

const kb_cblas_symbol kb_cblas_symbols[] = {
    {"cblas_sgemm", false},
    {"cblas_sgemm64_", true},       /* OpenBLAS, as Fedora and Julia build it */
    {"cblas_sgemm_64", true},       /* Netlib and MKL */
    {"scipy_cblas_sgemm", false},   /* SciPy's wheels */
    {"scipy_cblas_sgemm64_", true}, /* NumPy's */
    {NULL, false},
};

/* Sizes go as 64 bits. On x86-64 and AArch64 Linux each argument has a whole register or 8-byte stack
 * slot, so this suits libraries with 32-bit and with 64-bit integers alike. */
typedef void sgemm_function(int layout, int transa, int transb, int64_t m, int64_t n, int64_t k, float alpha,
                            const float *a, int64_t lda, const float *b, int64_t ldb, float beta, float *c,
                            int64_t ldc);

static bool supports(const void *problem) {
    const kb_gemm *p = problem;
    return (p->m | p->n | p->k | p->lda | p->ldb | p->ldc) <= INT32_MAX;
}

static int run(const void *problem, void *state) {
    const kb_gemm *p = problem;
    sgemm_function *sgemm = NULL;
    memcpy(&sgemm, &state, sizeof state);
    for (int64_t i = 0; i < p->batch; i++) {
        sgemm(p->col_major ? COL_MAJOR : ROW_MAJOR, p->transa ? TRANS : NO_TRANS,
              p->transb ? TRANS : NO_TRANS, p->m, p->n, p->k, p->alpha, p->a + i * p->batch_stride_a, p->lda,
              p->b + i * p->batch_stride_b, p->ldb, p->beta, p->c + i * p->batch_stride_c, p->ldc);
    }
    return KB_OK;
}

kb_variant kb_cblas_variant(const kb_cblas_symbol *symbol, void *sgemm) {
    return (kb_variant){.family = "gemm",
                        .name = "cblas",
                        .problem_size = sizeof(kb_gemm),
                        .run = run,
                        .supports = symbol->wide ? NULL : supports,
                        .context = sgemm};
}
