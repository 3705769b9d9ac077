/* Copies operands into the layouts that f32 tiles read, and transposes words. */
#include "pack_narrow.h"

/* The widest vector of an ISA without masks. */
#define UNMASKED_LANES 8

/* For a matrix with a side under 4, `lines`, which is a constant. It makes one pass along the other side. */
KB_INLINE void transpose_lines(int lines, const float *from, int64_t from_step, int64_t rows, int64_t cols,
                               float *to, int64_t to_step) {
    const bool wide = rows < cols;
    const int64_t length = wide ? cols : rows;
    const int64_t from_line = wide ? from_step : 1, from_next = wide ? 1 : from_step;
    const int64_t to_line = wide ? 1 : to_step, to_next = wide ? to_step : 1;
#pragma GCC unroll 4
    for (int64_t i = 0; i < length; i++, from += from_next, to += to_next) {
        KB_EACH (line, lines, 3) {
            memcpy(to + line * to_line, from + line * from_line, sizeof *to);
        }
    }
}

/* Bands fill whole cache lines of `to`. At an edge, the last square overlaps the one before it. */
KB_INLINE void transpose_by_squares(int side, const float *from, int64_t from_step, int64_t rows,
                                    int64_t cols, float *to, int64_t to_step) {
    for (int64_t band = 0; band < rows; band += KB_GEMM_LINE) {
        const int64_t band_end = smaller(band + KB_GEMM_LINE, rows);
        for (int64_t col = 0; col < cols; col += side) {
            const int64_t j = smaller(col, cols - side);
            KB_EACH (i, side, KB_SQUARE) {
                prefetch(to, ((j + KB_GEMM_LINE + i) * to_step + band) * KB_GEMM_WORD);
            }
            for (int64_t row = band; row < band_end; row += side) {
                const int64_t i = smaller(row, rows - side);
                kb_transpose_square(side, from + i * from_step + j, from_step, to + j * to_step + i, to_step);
            }
        }
    }
}

void KB_WITH_ISA(kb_gemm_transpose)(const void *from, int64_t from_step, int64_t rows, int64_t cols, void *to,
                                    int64_t to_step) {
    if (smaller(rows, cols) >= KB_SQUARE) {
        transpose_by_squares(KB_SQUARE, from, from_step, rows, cols, to, to_step);
#if KB_SQUARE > 4
    } else if (smaller(rows, cols) >= 4) {
        transpose_by_squares(4, from, from_step, rows, cols, to, to_step);
#endif
    } else {
        KB_UNROLL
        for (int lines = 1; lines < 4; lines++) {
            if (lines == smaller(rows, cols)) {
                transpose_lines(lines, from, from_step, rows, cols, to, to_step);
            }
        }
    }
    kb_simd_leave();
}

KB_INLINE void copy_panel_rows(const float *from, int64_t step, int64_t rows, float *to) {
    for (int64_t p = 0; p < rows; p++) {
        prefetch(from, (p + ROW_GROUP) * step * KB_GEMM_WORD);
        KB_UNROLL
        for (int v = 0; v < KB_TILE_VECTORS; v++) {
            const int64_t j = v * kb_vf_lanes();
            kb_vf_store(to + p * KB_TILE_COLS + j, kb_vf_load(from + p * step + j));
        }
    }
}

KB_INLINE void copy_lanes(const float *from, int64_t step, int64_t rows, int64_t lanes, float *to) {
    for (int64_t p = 0; p < rows; p++) {
        kb_vf_store(to + p * KB_TILE_COLS, kb_vf_load_first(from + p * step, lanes));
    }
}

KB_INLINE void copy_tail_rows(const float *from, int64_t step, int64_t rows, int64_t cols, float *to) {
    const int64_t lanes = kb_vf_lanes(), last = (cols - 1) / lanes * lanes;
    if (cols < lanes) {
        /* Without masks, a partial load is a tree of branches, which a constant count removes. */
        KB_UNROLL
        for (int count = 1; count < UNMASKED_LANES; count++) {
            if (cols == count) {
                copy_lanes(from, step, rows, count, to);
            }
        }
        if (cols >= UNMASKED_LANES) {
            copy_lanes(from, step, rows, cols, to);
        }
        return;
    }
    /* The last vector overlaps the one before it, which is quicker than loading a part of it. */
    for (int64_t p = 0; p < rows; p++) {
        kb_vf_store(to + p * KB_TILE_COLS + last, kb_vf_set(0));
        KB_UNROLL
        for (int v = 0; v < KB_TILE_VECTORS; v++) {
            const int64_t j = smaller(v * lanes, cols - lanes);
            kb_vf_store(to + p * KB_TILE_COLS + j, kb_vf_load(from + p * step + j));
        }
    }
}

KB_INLINE void pack_rows(const float *from, int64_t step, int64_t depth, int64_t cols, float *panels,
                         int64_t panel_step) {
    const int64_t group = cols < KB_TILE_COLS ? depth : ROW_GROUP;
    for (int64_t p = 0; p < depth; p += group) {
        const int64_t rows = smaller(depth - p, group);
        int64_t col = 0, to = p * KB_TILE_COLS;
        for (; col + KB_TILE_COLS <= cols; col += KB_TILE_COLS, to += panel_step) {
            copy_panel_rows(from + p * step + col, step, rows, panels + to);
        }
        if (col < cols) {
            copy_tail_rows(from + p * step + col, step, rows, cols - col, panels + to);
        }
    }
}

KB_INLINE void pack_columns(const float *from, int64_t step, int64_t depth, int64_t cols, float *panels,
                            int64_t panel_step) {
    for (int64_t col = 0; col < cols; col += KB_TILE_COLS) {
        const int64_t width = smaller(cols - col, KB_TILE_COLS), spill = width % kb_vf_lanes();
        float *panel = panels + col / KB_TILE_COLS * panel_step;
        /* Stale values in the padding could be denormal, and so slow. */
        for (int64_t p = 0; spill != 0 && p < depth; p++) {
            kb_vf_store(panel + p * KB_TILE_COLS + width - spill, kb_vf_set(0));
        }
        KB_WITH_ISA(kb_gemm_transpose)(from + col * step, step, width, depth, panel, KB_TILE_COLS);
    }
}

void KB_WITH_DOT(kb_gemm_pack_b)(const kb_gemm_view *b, int64_t depth, int64_t cols, void *panels,
                                 int64_t panel_step) {
    if (b->type != KB_F32) {
        pack_narrow_b(b, depth, cols, panels, panel_step);
    } else if (b->col_step == 1) {
        pack_rows(b->at, b->row_step, depth, cols, panels, panel_step);
    } else {
        pack_columns(b->at, b->col_step, depth, cols, panels, panel_step);
    }
    kb_simd_leave();
}

void KB_WITH_DOT(kb_gemm_pack_a)(const kb_gemm_view *a, int64_t rows, int64_t depth, void *to,
                                 int64_t to_step) {
    if (a->type != KB_F32) {
        pack_narrow_a(a, rows, depth, to, to_step);
    } else if (a->col_step != 1) {
        KB_WITH_ISA(kb_gemm_transpose)(a->at, a->col_step, depth, rows, to, to_step);
    } else {
        for (int64_t i = 0; i < rows; i++) {
            memcpy(kb_gemm_word_at(to, i * to_step), kb_gemm_view_from(*a, i, 0).at,
                   (size_t)depth * sizeof(float));
        }
    }
    kb_simd_leave();
}
