/* The microkernel for a B of few columns: each element of C is a dot product, with vectors along k. */
#ifndef KB_GEMM_DOTS_H
#define KB_GEMM_DOTS_H

#include "thin.h"

/* Beside the sums, 16 registers must hold the shorter side, and what narrow types need for widening. */
#if KB_VF_REGISTERS == 16 && !defined(KB_DOT_F32)
#define MOST_ROWS 4
#define MOST_COLS 3
#else
#define MOST_ROWS KB_TILE_ROWS
#define MOST_COLS 4
#endif

/* A tile's rows lie `spacing` rows apart in A and C. */
typedef struct dot_tile {
    int rows, cols;
    int64_t row, col, spacing;
} dot_tile;

/* Floats beyond `lanes` are zero in A and B alike, so they never turn an infinity into NaN. */
KB_INLINE void add_products(dot_tile t, const kb_tile_row *sums, const kb_gemm_product *d, int64_t p,
                            int64_t lanes) {
    const raw_element *a = (const raw_element *)d->a.at + t.row * d->a.row_step + p;
    const wide_element *b = (const wide_element *)d->b.at + t.col * d->b.col_step + p;
    const kb_dtype type = d->a.type;
    const int64_t a_step = t.spacing * d->a.row_step, b_step = d->b.col_step;
    /* Only the shorter side fits in registers beside the sums. */
    const bool hold_a = t.rows < t.cols;
    const int held_count = hold_a ? t.rows : t.cols, other_count = hold_a ? t.cols : t.rows;
    KB_TILE_DECLARE_FOUR(kb_vsum, held, kb_vsum_set(0));
    KB_EACH (h, held_count, MOST_COLS) {
        *held[h] =
            hold_a ? load_raw_span(type, a + h * a_step, lanes) : load_wide_span(b + h * b_step, lanes);
    }
    KB_EACH (o, other_count, KB_TILE_ROWS) {
        const kb_vsum other =
            hold_a ? load_wide_span(b + o * b_step, lanes) : load_raw_span(type, a + o * a_step, lanes);
        KB_EACH (h, held_count, MOST_COLS) {
            kb_vsum *sum = hold_a ? sums[h][o] : sums[o][h];
            *sum = add_spans(other, *held[h], *sum);
        }
    }
}

/* One sum would wait for each FMA in turn, so a lone dot product is split over KB_TILE_ROWS. Returns how far
 * along k it came. */
KB_INLINE int64_t add_split_products(dot_tile t, const kb_tile_row *sums, const kb_gemm_product *d) {
    int64_t p = 0;
    for (; p + KB_TILE_ROWS * SPAN <= d->k; p += KB_TILE_ROWS * SPAN) {
        KB_UNROLL
        for (int i = 0; i < KB_TILE_ROWS; i++) {
            const kb_tile_row split[KB_TILE_ROWS] = {sums[i]};
            add_products((dot_tile){1, 1, t.row, t.col, 0}, split, d, p + i * SPAN, ALL_LANES);
        }
    }
    KB_UNROLL
    for (int i = 1; i < KB_TILE_ROWS; i++) {
        *sums[0][0] = kb_vsum_add(*sums[0][0], *sums[i][0]);
    }
    return p;
}

KB_INLINE void multiply_tile(dot_tile t, const kb_gemm_product *d) {
    KB_TILE_DECLARE(sums);
    int64_t p = t.rows == 1 && t.cols == 1 ? add_split_products(t, sums, d) : 0;
    for (; p + SPAN <= d->k; p += SPAN) {
        add_products(t, sums, d, p, ALL_LANES);
    }
    if (p < d->k) {
        add_products(t, sums, d, p, d->k - p);
    }
    const kb_dot_sum alpha = (kb_dot_sum)d->alpha, beta = (kb_dot_sum)d->beta;
    KB_EACH (i, t.rows, KB_TILE_ROWS) {
        KB_EACH (j, t.cols, MOST_COLS) {
            kb_dot_sum *to =
                (kb_dot_sum *)d->c + (t.row + i * t.spacing) * d->c_row_step + (t.col + j) * d->c_col_step;
            const kb_dot_sum product = alpha * add_lanes(*sums[i][j]);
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
                multiply_tile((dot_tile){rows, cols, row, col, spacing}, d);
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

static void dots(const kb_gemm_product *product) {
    const bool tall = KB_TILE_VECTORS == MOST_COLS || product->n <= KB_TILE_VECTORS;
    int64_t row = tall ? multiply_bands(MOST_ROWS, KB_TILE_VECTORS, product, 0) : 0;
    row = multiply_bands(3, MOST_COLS, product, row);
    row = multiply_bands(2, MOST_COLS, product, row);
    multiply_bands(1, MOST_COLS, product, row);
    kb_simd_leave();
}

#endif
