/* What the broken kernels share: a right gemm to spoil, and a short way to register them.
 *
 * Each supports only cases on which its fault can show, and one that shows everywhere only small ones. The
 * sweep doesn't depend on the variant, so that saves time and can only make a fault harder to find. */
#ifndef KB_TESTS_FAULTS_H
#define KB_TESTS_FAULTS_H

#include "kbench.h"

/* The sweep's costliest cases have an axis longer than this. faults_very_long.c has their faults. */
enum {
    VERY_LONG = 1 << 22
};

/* Rows lie `down` elements apart, and columns `across`. */
typedef struct matrix {
    float *first;
    int64_t rows, cols, down, across;
} matrix;

static inline matrix matrix_of(const float *first, int64_t rows, int64_t cols, int64_t ld, bool by_columns) {
    return (matrix){(float *)first, rows, cols, by_columns ? 1 : ld, by_columns ? ld : 1};
}

static inline matrix a_of(const kb_gemm *p, int64_t item) {
    return matrix_of(p->a + item * p->batch_stride_a, p->m, p->k, p->lda, p->col_major != p->transa);
}

static inline matrix b_of(const kb_gemm *p, int64_t item) {
    return matrix_of(p->b + item * p->batch_stride_b, p->k, p->n, p->ldb, p->col_major != p->transb);
}

static inline matrix c_of(const kb_gemm *p, int64_t item) {
    return matrix_of(p->c + item * p->batch_stride_c, p->m, p->n, p->ldc, p->col_major);
}

static inline float *at(matrix of, int64_t row, int64_t col) {
    return of.first + row * of.down + col * of.across;
}

static inline float *last_of(matrix of) {
    return at(of, of.rows - 1, of.cols - 1);
}

typedef float term_function(float a, float b);

static inline float product(float a, float b) {
    return a * b;
}

static inline int multiply_with(const kb_gemm *p, term_function *term) {
    for (int64_t item = 0; item < p->batch; item++) {
        const matrix a = a_of(p, item), b = b_of(p, item), c = c_of(p, item);
        for (int64_t i = 0; i < p->m; i++) {
            for (int64_t j = 0; j < p->n; j++) {
                float sum = 0;
                for (int64_t l = 0; l < p->k && p->alpha != 0; l++) {
                    sum += term(*at(a, i, l), *at(b, l, j));
                }
                *at(c, i, j) = p->alpha * sum + (p->beta != 0 ? p->beta * *at(c, i, j) : 0);
            }
        }
    }
    return KB_OK;
}

static inline int multiply(const kb_gemm *p) {
    return multiply_with(p, product);
}

static inline int right(const void *problem, void *state) {
    (void)state;
    return multiply(problem);
}

static inline void touch(const void *address) {
    (void)*(const volatile char *)address;
}

static inline bool has_products(const kb_gemm *p) {
    return p->m && p->n && p->k && p->batch && p->alpha != 0;
}

static inline bool is_within(const kb_gemm *p, int64_t longest) {
    return p->m <= longest && p->n <= longest && p->k <= longest && p->batch < VERY_LONG;
}

/* Defines a `supports` function from a condition on p. */
#define CASES(name, condition)                     \
    static inline bool name(const void *problem) { \
        const kb_gemm *p = problem;                \
        return condition;                          \
    }

CASES(small, has_products(p) && is_within(p, 4))

/* Starts a `run` function. Its body follows, and `problem` is the kb_gemm. */
#define KERNEL(name) static int name(const void *problem, __attribute__((unused)) void *state)

/* The members of a kb_variant. */
#define NAMED(text, function, cases) \
    .family = "gemm", .name = (text), .problem_size = sizeof(kb_gemm), .run = (function), .supports = (cases)
#define FAULT(function, cases) NAMED(#function, function, cases)

#endif
