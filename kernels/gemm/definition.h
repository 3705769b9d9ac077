/* Shared by the files that define gemm for the judge: its fields, fills and reference. No kernel uses it. */
#ifndef KB_GEMM_DEFINITION_H
#define KB_GEMM_DEFINITION_H

#include "family.h"

/* Ids list fields in this order. */
enum {
    GEMM_DTYPE,
    GEMM_OUT,
    GEMM_M,
    GEMM_N,
    GEMM_K,
    GEMM_BATCH,
    GEMM_LAYOUT,
    GEMM_TRANSA,
    GEMM_TRANSB,
    GEMM_LDA,
    GEMM_LDB,
    GEMM_LDC,
    GEMM_ALPHA,
    GEMM_BETA,
    GEMM_PACKED,
    GEMM_FIELD_COUNT,
};

enum {
    GEMM_A,
    GEMM_B,
    GEMM_C,
    GEMM_TENSOR_COUNT,
};

typedef struct gemm_terms {
    int64_t m, n, k, batch;
    double alpha, beta;
} gemm_terms;

static inline gemm_terms gemm_terms_of(const kb_value *values) {
    return (gemm_terms){values[GEMM_M].whole,     values[GEMM_N].whole,    values[GEMM_K].whole,
                        values[GEMM_BATCH].whole, values[GEMM_ALPHA].real, values[GEMM_BETA].real};
}

bool kb_gemm_fill(const kb_value *values, kb_fill kind, int round, kb_random *random, void *const *dense);
void kb_gemm_reference(const kb_value *values, kb_fill kind, const void *const *dense,
                       const kb_expected *expected, const atomic_int *stop);

#endif
