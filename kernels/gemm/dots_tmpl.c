/* The microkernel for a B of few columns: each element of C is a dot product, with vectors along k. */
#include "template.h"

#define MOST_COLS 4

/* A tile's rows lie `spacing` rows apart in A and C. */
typedef struct tile {
    int rows, cols;
    int64_t row, col, spacing;
} tile;

/* Lanes beyond `lanes` are zero in A and B alike, so they never turn an infinity into NaN. */
KB_INLINE void add_products(tile t, const vector_row *sums, const kb_gemm_product *d, int64_t p,
                            int64_t lanes) {
    const float *a = d->a.at + t.row * d->a.row_step + p, *b = d->b.at + t.col * d->b.col_step + p;
    const int64_t a_step = t.spacing * d->a.row_step, b_step = d->b.col_step;
    /* Only the shorter side fits in registers beside the sums. */
    const bool hold_a = t.rows < t.cols;
    const int held_count = hold_a ? t.rows : t.cols, other_count = hold_a ? t.cols : t.rows;
    DECLARE_ROW(held);
    KB_EACH (h, held_count, MOST_COLS) {
        *held[h] = load_lanes(hold_a ? a + h * a_step : b + h * b_step, lanes);
    }
    KB_EACH (o, other_count, TILE_ROWS) {
        const kb_vf other = load_lanes(hold_a ? b + o * b_step : a + o * a_step, lanes);
        KB_EACH (h, held_count, MOST_COLS) {
            kb_vf *sum = hold_a ? sums[h][o] : sums[o][h];
            *sum = kb_vf_fma(other, *held[h], *sum);
        }
    }
}

/* One sum would wait for each FMA in turn, so a lone dot product is split over TILE_ROWS. Returns how far
 * along k it came. */
KB_INLINE int64_t add_split_products(tile t, const vector_row *sums, const kb_gemm_product *d) {
    int64_t p = 0;
    for (; p + TILE_ROWS * kb_vf_lanes() <= d->k; p += TILE_ROWS * kb_vf_lanes()) {
        KB_UNROLL
        for (int i = 0; i < TILE_ROWS; i++) {
            const vector_row split[TILE_ROWS] = {sums[i]};
            add_products((tile){1, 1, t.row, t.col, 0}, split, d, p + i * kb_vf_lanes(), ALL_LANES);
        }
    }
    KB_UNROLL
    for (int i = 1; i < TILE_ROWS; i++) {
        *sums[0][0] = kb_vf_add(*sums[0][0], *sums[i][0]);
    }
    return p;
}

KB_INLINE void multiply_tile(tile t, const kb_gemm_product *d) {
    DECLARE_SUMS(sums);
    int64_t p = t.rows == 1 && t.cols == 1 ? add_split_products(t, sums, d) : 0;
    for (; p + kb_vf_lanes() <= d->k; p += kb_vf_lanes()) {
        add_products(t, sums, d, p, ALL_LANES);
    }
    if (p < d->k) {
        add_products(t, sums, d, p, d->k - p);
    }
    const float alpha = d->alpha, beta = d->beta;
    KB_EACH (i, t.rows, TILE_ROWS) {
        KB_EACH (j, t.cols, MOST_COLS) {
            float *to = d->c + (t.row + i * t.spacing) * d->c_row_step + (t.col + j) * d->c_col_step;
            float product = alpha * kb_vf_sum(*sums[i][j]);
            *to = beta == 0 ? product : product + beta * *to;
        }
    }
}

KB_INLINE void multiply_rows(int rows, int most_cols, const kb_gemm_product *d, int64_t row,
                             int64_t spacing) {
    for (int64_t col = 0, width = 0; col < d->n; col += width) {
        /* Narrow tiles are slow, so the last two share what is left. */
        const int64_t left = d->n - col;
        width = left <= most_cols ? left : left < 2 * most_cols ? (left + 1) / 2 : most_cols;
        KB_UNROLL
        for (int cols = 1; cols <= MOST_COLS; cols++) {
            if (cols <= most_cols && cols == width) {
                multiply_tile((tile){rows, cols, row, col, spacing}, d);
            }
        }
    }
}

/* Cuts A into bands and takes a row from each, so that each band is one long sequential read. Returns
 * the first row that is left. */
KB_INLINE int64_t multiply_bands(int bands, int most_cols, const kb_gemm_product *d, int64_t first) {
    const int64_t band_rows = (d->m - first) / bands;
    for (int64_t row = first; row < first + band_rows; row++) {
        multiply_rows(bands, most_cols, d, row, band_rows);
    }
    return first + bands * band_rows;
}

void KB_WITH_ISA(kb_gemm_dots)(const kb_gemm_product *product) {
    /* 16 registers hold 6 x 2 sums, or 3 x 4. */
    const bool six_rows = TILE_VECTORS == MOST_COLS || product->n <= TILE_VECTORS;
    int64_t row = six_rows ? multiply_bands(TILE_ROWS, TILE_VECTORS, product, 0) : 0;
    row = multiply_bands(3, MOST_COLS, product, row);
    row = multiply_bands(2, MOST_COLS, product, row);
    multiply_bands(1, MOST_COLS, product, row);
    kb_simd_leave();
}
