/* The main microkernel's loop, for the step that simd/dot.h selects: groups of A, broadcast, times rows of B.
 * Every tile shape is one inlined copy, with a constant `shape`. */
#ifndef KB_GEMM_TILE_LOOP_H
#define KB_GEMM_TILE_LOOP_H

#include "template.h"

#define MOST_PANELS 4
#define PACKED_STEP (KB_DOT_GROUP * KB_TILE_COLS)

/* Cache lines to prefetch for each step along a panel. */
#ifdef KB_ISA_sve
#define PANEL_LINES 1
#else
#define PANEL_LINES                                                                               \
    ((int64_t)(sizeof(kb_vf) / KB_GEMM_WORD * KB_TILE_VECTORS * KB_DOT_GROUP * sizeof(kb_dot_b) + \
               KB_GEMM_LINE_BYTES - 1) /                                                          \
     KB_GEMM_LINE_BYTES)
#endif

/* One or two rows have too few sums to hide the latency of an FMA, so they take several panels at once.
 * Row i of panel p is then sums[p * rows_of_sums(rows) + i]. */
typedef struct shape {
    int rows, panels, vectors;
    bool ragged; /* the last vector may be partly outside C */
} shape;

KB_INLINE int rows_of_sums(int rows) {
#ifdef KB_DOT_PAIRS_ROWS
    return rows + rows % 2;
#else
    return rows;
#endif
}

/* With groups, B is always packed, and a constant saves registers. */
KB_INLINE int64_t b_ahead(const kb_gemm_strip *s) {
    return KB_DOT_GROUP == 1 ? s->b_ahead : KB_GEMM_PANEL_AHEAD;
}

KB_INLINE void add_panels(shape tile, const kb_tile_row *sums, const kb_gemm_strip *s,
                          const kb_dot_a *const *a_rows, int64_t p, const kb_dot_b *b) {
    KB_EACH (panel, tile.panels, MOST_PANELS) {
        const kb_dot_b *from = b + panel * s->panel_step;
        kb_tile_step(tile.rows, tile.vectors, sums + panel * rows_of_sums(tile.rows), a_rows, p, from);
        KB_UNROLL
        for (int64_t line = 0; line < PANEL_LINES; line++) {
            prefetch(from, b_ahead(s) + line * KB_GEMM_LINE_BYTES);
        }
    }
}

KB_INLINE void advance_preview(uintptr_t *address, int64_t pace) {
    __builtin_prefetch((const void *)*address, 0, 2);
    *address += (uintptr_t)pace;
}

KB_INLINE void find_rows(int rows, const kb_gemm_strip *s, const kb_dot_a **a_rows) {
    KB_EACH (i, rows, KB_TILE_ROWS) {
        a_rows[i] = kb_tile_opaque((const kb_dot_a *)s->a.at + i * s->a.row_step);
    }
}

/* Where rows start within a line, the tile before has fetched the first. */
KB_INLINE void prefetch_c(int rows, const kb_gemm_strip *s, int64_t col) {
    KB_EACH (i, rows, KB_TILE_ROWS) {
        for (int64_t j = 0; j < KB_TILE_COLS; j += KB_GEMM_LINE) {
            prefetch(s->c, (i * s->c_step + col + j + KB_GEMM_LINE - 1) * KB_GEMM_WORD);
        }
    }
}

#endif
