/* The microkernel for an A of very few rows, where all that counts is reading B quickly. It cuts B into
 * STREAMS bands of rows and takes a row from each at a time, so that the hardware prefetcher sees
 * STREAMS long sequential reads. C is updated in L1. */
#ifndef KB_GEMM_STREAMS_H
#define KB_GEMM_STREAMS_H

#include "thin.h"

#define STREAMS 8
#define AHEAD 192 /* bytes */

/* With a narrow B, arithmetic limits streams sooner, and tiles overtake them. */
#ifdef KB_DOT_F32
#define STREAM_ROWS KB_GEMM_STREAM_ROWS
#else
#define STREAM_ROWS 2
#endif

/* One row from each of `count` bands, and the elements of A that multiply them. */
typedef struct pass {
    kb_dot_sum factors[STREAM_ROWS][STREAMS];
    const raw_element *b;
    kb_dtype b_type;
    int64_t band_step;
    kb_dot_sum *c;
    int64_t c_step;
    kb_dot_sum alpha, beta; /* floats have alpha in their factors instead */
} pass;

KB_INLINE void update(int rows, int count, int vectors, const pass *p, int64_t col, int64_t lanes) {
    KB_TILE_DECLARE(sums);
    KB_EACH (band, count, STREAMS) {
        const raw_element *from = p->b + band * p->band_step + col;
        prefetch(from, AHEAD);
        KB_EACH (v, vectors, KB_TILE_VECTORS) {
            const kb_vsum b = load_raw_lanes(p->b_type, from + v * kb_vf_lanes(), lanes);
            KB_EACH (i, rows, STREAM_ROWS) {
                *sums[i][v] = add_scaled(p->factors[i][band], b, *sums[i][v]);
            }
        }
    }
    KB_EACH (i, rows, STREAM_ROWS) {
        KB_EACH (v, vectors, KB_TILE_VECTORS) {
            kb_dot_sum *to = p->c + i * p->c_step + col + v * kb_vf_lanes();
            kb_vsum sum = *sums[i][v];
#ifndef KB_DOT_FLOATS
            sum = kb_vsum_mul(sum, kb_vsum_set(p->alpha));
#endif
            if (p->beta != 0) {
                sum = kb_vsum_fma(load_sums(to, lanes), kb_vsum_set(p->beta), sum);
            }
            store_sums(to, sum, lanes);
        }
    }
}

KB_INLINE void run_pass(int rows, int count, const kb_gemm_product *s, int64_t first, int64_t band_rows) {
    pass p;
    p.b = (const raw_element *)s->b.at + first * s->b.row_step;
    p.b_type = s->b.type;
    p.band_step = band_rows * s->b.row_step;
    p.c = s->c;
    p.c_step = s->c_row_step;
    p.alpha = (kb_dot_sum)s->alpha;
    p.beta = first == 0 ? (kb_dot_sum)s->beta : 1;
    const raw_element *a = s->a.at;
    KB_EACH (i, rows, STREAM_ROWS) {
        KB_EACH (band, count, STREAMS) {
            p.factors[i][band] = factor_of(
                s->a.type, a + i * s->a.row_step + (first + band * band_rows) * s->a.col_step, p.alpha);
        }
    }
    const int64_t cols = s->n;
    int64_t col = 0;
    for (; col + KB_TILE_COLS <= cols; col += KB_TILE_COLS) {
        update(rows, count, KB_TILE_VECTORS, &p, col, ALL_LANES);
    }
    for (; col < cols; col += kb_vf_lanes()) {
        update(rows, count, 1, &p, col, smaller(cols - col, kb_vf_lanes()));
    }
}

KB_INLINE void run_passes(int rows, const kb_gemm_product *s) {
    const int64_t band_rows = s->k / STREAMS;
    for (int64_t first = 0; first < band_rows; first++) {
        run_pass(rows, STREAMS, s, first, band_rows);
    }
    for (int64_t first = band_rows * STREAMS; first < s->k; first++) {
        run_pass(rows, 1, s, first, 0);
    }
}

static void streams(const kb_gemm_product *product) {
    KB_UNROLL
    for (int rows = 1; rows <= STREAM_ROWS; rows++) {
        if (product->m == rows) {
            run_passes(rows, product);
        }
    }
    kb_simd_leave();
}

#endif
