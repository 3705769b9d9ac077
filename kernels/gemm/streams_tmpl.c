/* The microkernel for an A of very few rows, where all that counts is reading B quickly. It cuts B into
 * STREAMS bands of rows and takes a row from each at a time, so that the hardware prefetcher sees
 * STREAMS long sequential reads. C is updated in L1. */
#include "template.h"

#define STREAMS 8
#define AHEAD 48 /* elements */

/* One row from each of `count` bands, and the elements of alpha * A that multiply them. */
typedef struct pass {
    float factors[KB_GEMM_STREAM_ROWS][STREAMS];
    const float *b;
    int64_t band_step;
    float *c;
    int64_t c_step;
    float beta;
} pass;

KB_INLINE void update(int rows, int count, int vectors, const pass *p, int64_t col, int64_t lanes) {
    DECLARE_SUMS(sums);
    KB_EACH (band, count, STREAMS) {
        const float *from = p->b + band * p->band_step + col;
        prefetch(from, AHEAD);
        KB_EACH (v, vectors, TILE_VECTORS) {
            const kb_vf b = load_lanes(from + v * kb_vf_lanes(), lanes);
            KB_EACH (i, rows, KB_GEMM_STREAM_ROWS) {
                *sums[i][v] = kb_vf_fma(kb_vf_set(p->factors[i][band]), b, *sums[i][v]);
            }
        }
    }
    KB_EACH (i, rows, KB_GEMM_STREAM_ROWS) {
        KB_EACH (v, vectors, TILE_VECTORS) {
            float *to = p->c + i * p->c_step + col + v * kb_vf_lanes();
            kb_vf sum = *sums[i][v];
            if (p->beta != 0) {
                sum = kb_vf_fma(load_lanes(to, lanes), kb_vf_set(p->beta), sum);
            }
            if (lanes != ALL_LANES) {
                kb_vf_store_first(to, sum, lanes);
            } else {
                kb_vf_store(to, sum);
            }
        }
    }
}

KB_INLINE void run_pass(int rows, int count, const kb_gemm_product *s, int64_t first, int64_t band_rows) {
    pass p;
    p.b = s->b.at + first * s->b.row_step;
    p.band_step = band_rows * s->b.row_step;
    p.c = s->c;
    p.c_step = s->c_row_step;
    p.beta = first == 0 ? s->beta : 1;
    KB_EACH (i, rows, KB_GEMM_STREAM_ROWS) {
        KB_EACH (band, count, STREAMS) {
            p.factors[i][band] =
                s->alpha * s->a.at[i * s->a.row_step + (first + band * band_rows) * s->a.col_step];
        }
    }
    const int64_t cols = s->n;
    int64_t col = 0;
    for (; col + TILE_COLS <= cols; col += TILE_COLS) {
        update(rows, count, TILE_VECTORS, &p, col, ALL_LANES);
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

void KB_WITH_ISA(kb_gemm_streams)(const kb_gemm_product *product) {
    KB_UNROLL
    for (int rows = 1; rows <= KB_GEMM_STREAM_ROWS; rows++) {
        if (product->m == rows) {
            run_passes(rows, product);
        }
    }
    kb_simd_leave();
}
