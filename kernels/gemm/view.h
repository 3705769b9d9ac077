/* An operand as it lies in memory. */
#ifndef KB_GEMM_VIEW_H
#define KB_GEMM_VIEW_H

#include "kbench/dtype.h"

/* A matrix whose element (i, j) lies i * row_step + j * col_step elements from `at`. One of the steps is 1.
 */
typedef struct kb_gemm_view {
    const void *at;
    int64_t row_step, col_step;
    kb_dtype type;
} kb_gemm_view;

/* The bytes in an element, as a constant where the type is one. */
static inline int64_t kb_gemm_size_of(kb_dtype type) {
    return (int64_t)kb_dtype_size(type);
}

static inline kb_gemm_view kb_gemm_view_from(kb_gemm_view view, int64_t row, int64_t col) {
    view.at =
        (const char *)view.at + (row * view.row_step + col * view.col_step) * kb_gemm_size_of(view.type);
    return view;
}

static inline kb_gemm_view kb_gemm_transposed(kb_gemm_view view) {
    return (kb_gemm_view){view.at, view.col_step, view.row_step, view.type};
}

#endif
