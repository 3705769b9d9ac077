/* A strip of f32 tiles. Every edge has its own copy of the tile, since tiny products are common in f32. */
#ifndef KB_GEMM_STRIP_F32_H
#define KB_GEMM_STRIP_F32_H

#include "tile_loop.h"

KB_INLINE void scale_sums(shape tile, const kb_tile_row *sums, float alpha) {
    KB_EACH (i, tile.panels * tile.rows, KB_TILE_ROWS) {
        KB_EACH (v, tile.vectors, KB_TILE_VECTORS) {
            *sums[i][v] = kb_vf_mul(*sums[i][v], kb_vf_set(alpha));
        }
    }
}

KB_INLINE void store_tile(shape tile, const kb_tile_row *sums, const kb_gemm_strip *s, float *c,
                          int64_t last_lanes, bool add_old) {
    const kb_vf beta = kb_vf_set((float)s->beta);
    const int64_t c_step = s->c_step;
    KB_EACH (i, tile.panels * tile.rows, KB_TILE_ROWS) {
        KB_EACH (v, tile.vectors, KB_TILE_VECTORS) {
            float *to = c + i % tile.rows * c_step + i / tile.rows * KB_TILE_COLS + v * kb_vf_lanes();
            kb_vf sum = *sums[i][v];
            if (tile.ragged && v == tile.vectors - 1) {
                sum = add_old ? kb_vf_fma(kb_vf_load_first(to, last_lanes), beta, sum) : sum;
                kb_vf_store_first(to, sum, last_lanes);
            } else {
                kb_vf_store(to, add_old ? kb_vf_fma(kb_vf_load(to), beta, sum) : sum);
            }
        }
    }
}

/* `preview` is a constant NULL, or has a row left. */
KB_INLINE void multiply_tile(shape tile, const kb_gemm_strip *s, const float *b, int64_t b_step, float *c,
                             int64_t last_lanes, const kb_gemm_preview *preview) {
    KB_TILE_DECLARE(sums);
    const float *a_rows[KB_TILE_ROWS] = {0};
    find_rows(tile.rows, s, a_rows);
    uintptr_t previewed = preview ? preview->row : 0;
    KB_TILE_UNROLL
    for (int64_t left = s->steps, p = 0; left > 0; left--, p += s->a.col_step, b += b_step) {
        add_panels(tile, sums, s, a_rows, p, b);
        if (preview) {
            advance_preview(&previewed, preview->pace);
        }
    }
    if (s->alpha != 1) {
        scale_sums(tile, sums, (float)s->alpha);
    }
    if (s->beta == 0) {
        store_tile(tile, sums, s, c, last_lanes, false);
    } else {
        store_tile(tile, sums, s, c, last_lanes, true);
    }
}

KB_INLINE void multiply_strip(int rows, kb_gemm_strip *s) {
    const int panels = rows <= 2 ? MOST_PANELS / rows : 1;
    const float *b = s->b;
    float *c = s->c;
    int64_t col = 0, panel = 0;
    for (; panels > 1 && col + panels * KB_TILE_COLS <= s->cols;
         col += panels * KB_TILE_COLS, panel += panels) {
        const shape wide = {rows, panels, KB_TILE_VECTORS, false};
        multiply_tile(wide, s, b + panel * s->panel_step, s->b_step, c + col, 0, NULL);
    }
    for (; col + KB_TILE_COLS <= s->cols; col += KB_TILE_COLS, panel++) {
        const shape full = {rows, 1, KB_TILE_VECTORS, false};
        if (s->prefetch_c) {
            prefetch_c(rows, s, col);
        }
        kb_gemm_preview *preview = s->next_a.rows_left > 0 ? &s->next_a : &s->next_b;
        if (preview->rows_left > 0) {
            multiply_tile(full, s, b + panel * s->panel_step, s->b_step, c + col, 0, preview);
            preview->rows_left--;
            preview->row += (uintptr_t)preview->step;
        } else {
            multiply_tile(full, s, b + panel * s->panel_step, s->b_step, c + col, 0, NULL);
        }
    }
    KB_UNROLL
    for (int vectors = 1; vectors <= KB_TILE_VECTORS; vectors++) {
        const int64_t last_lanes = s->cols - col - (vectors - 1) * kb_vf_lanes();
        if (last_lanes > 0 && last_lanes <= kb_vf_lanes()) {
            multiply_tile((shape){rows, 1, vectors, true}, s, s->b_tail, s->tail_step, c + col, last_lanes,
                          NULL);
        }
    }
    kb_simd_leave();
}

#endif
