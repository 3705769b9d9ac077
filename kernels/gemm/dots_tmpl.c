/* The microkernel for a B of few columns: each element of C is a dot product, with vectors along k. */
#include "template.h"

/* `count` is the number of lanes to read, or 0 for all. Unread lanes are zero in A and B alike, so they
 * never turn an infinity into NaN. */
KB_INLINE void add_products(int rows, int cols, const vector_row *sums, const kb_gemm_product *d,
                            const float *a, const float *b, int64_t count) {
    DECLARE_ROW(columns);
    KB_UNROLL
    for (int j = 0; j < cols; j++) {
        const float *from = b + j * d->b.col_step;
        *columns[j] = count ? kb_vf_load_first(from, count) : kb_vf_load(from);
    }
    KB_UNROLL
    for (int i = 0; i < rows; i++) {
        const float *from = a + i * d->a.row_step;
        kb_vf row = count ? kb_vf_load_first(from, count) : kb_vf_load(from);
        KB_UNROLL
        for (int j = 0; j < cols; j++) {
            *sums[i][j] = kb_vf_fma(row, *columns[j], *sums[i][j]);
        }
    }
}

KB_INLINE void multiply_tile(int rows, int cols, const kb_gemm_product *d, int64_t row, int64_t col) {
    const float *a = d->a.at + row * d->a.row_step, *b = d->b.at + col * d->b.col_step;
    DECLARE_SUMS(sums);
    int64_t p = 0;
    for (; p + kb_vf_lanes() <= d->k; p += kb_vf_lanes()) {
        add_products(rows, cols, sums, d, a + p, b + p, 0);
    }
    if (p < d->k) {
        add_products(rows, cols, sums, d, a + p, b + p, d->k - p);
    }
    const float alpha = d->alpha, beta = d->beta;
    KB_UNROLL
    for (int i = 0; i < rows; i++) {
        KB_UNROLL
        for (int j = 0; j < cols; j++) {
            float *to = d->c + (row + i) * d->c_row_step + (col + j) * d->c_col_step;
            float product = alpha * kb_vf_sum(*sums[i][j]);
            *to = beta == 0 ? product : product + beta * *to;
        }
    }
}

KB_INLINE void multiply_rows(int rows, const kb_gemm_product *d, int64_t row) {
    int64_t col = 0;
    for (; col + TILE_VECTORS <= d->n; col += TILE_VECTORS) {
        multiply_tile(rows, TILE_VECTORS, d, row, col);
    }
    KB_UNROLL
    for (int cols = 1; cols < TILE_VECTORS; cols++) {
        if (col + cols == d->n) {
            multiply_tile(rows, cols, d, row, col);
        }
    }
}

void KB_WITH_ISA(kb_gemm_dots)(const kb_gemm_product *product) {
    int64_t row = 0;
    for (; row + TILE_ROWS <= product->m; row += TILE_ROWS) {
        multiply_rows(TILE_ROWS, product, row);
    }
    KB_UNROLL
    for (int rows = 4; rows >= 1; rows /= 2) {
        if (row + rows <= product->m) {
            multiply_rows(rows, product, row);
            row += rows;
        }
    }
    kb_simd_leave();
}
