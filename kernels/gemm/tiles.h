/* The main microkernel, for the step that simd/dot.h selects: groups of A, broadcast, times rows of B. Every
 * tile shape is one inlined copy of multiply_tile, with a constant `shape`. */
#ifndef KB_GEMM_TILES_H
#define KB_GEMM_TILES_H

#include "template.h"
#ifndef KB_DOT_F32
#include "pack_narrow.h"
#endif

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

KB_INLINE void add_products(shape tile, const kb_tile_row *sums, const kb_gemm_strip *s,
                            const kb_dot_a *const *a_rows, int64_t p, const kb_dot_b *b) {
    KB_EACH (panel, tile.panels, MOST_PANELS) {
        const kb_dot_b *from = b + panel * s->panel_step;
        kb_tile_step(tile.rows, tile.vectors, sums + panel * rows_of_sums(tile.rows), a_rows, p, from);
        KB_UNROLL
        for (int64_t line = 0; line < PANEL_LINES; line++) {
            prefetch(from, s->b_ahead + line * KB_GEMM_LINE_BYTES);
        }
    }
}

/* Turns one panel's sums into alpha * A * B. */
KB_INLINE void complete_sums(shape tile, const kb_tile_row *sums, const kb_gemm_strip *s, int64_t col) {
    kb_tile_settle(tile.rows, tile.vectors, sums);
#ifndef KB_DOT_FLOATS
    if (sizeof(kb_dot_a) == 1 && s->unshift) {
        KB_EACH (v, tile.vectors, KB_TILE_VECTORS) {
            const kb_vsum unshift = kb_vsum_load(s->unshift + col + v * kb_vf_lanes());
            KB_EACH (i, tile.rows, KB_TILE_ROWS) {
                *sums[i][v] = kb_vsum_add(*sums[i][v], unshift);
            }
        }
    }
#else
    (void)col;
#endif
    if (s->alpha != 1) {
        const kb_vsum alpha = kb_vsum_set((kb_dot_sum)s->alpha);
        KB_EACH (i, tile.rows, KB_TILE_ROWS) {
            KB_EACH (v, tile.vectors, KB_TILE_VECTORS) {
                *sums[i][v] = kb_vsum_mul(*sums[i][v], alpha);
            }
        }
    }
}

KB_INLINE void store_panel(shape tile, const kb_tile_row *sums, const kb_gemm_strip *s, int64_t col,
                           int64_t last_lanes, bool add_old) {
    const kb_vsum beta = kb_vsum_set((kb_dot_sum)s->beta);
    kb_dot_sum *c = (kb_dot_sum *)s->c + col;
    const int64_t c_step = s->c_step;
    KB_EACH (i, tile.rows, KB_TILE_ROWS) {
        KB_EACH (v, tile.vectors, KB_TILE_VECTORS) {
            kb_dot_sum *to = c + i * c_step + v * kb_vf_lanes();
            kb_vsum sum = *sums[i][v];
            if (tile.ragged && v == tile.vectors - 1) {
                sum = add_old ? kb_vsum_fma(kb_vsum_load_first(to, last_lanes), beta, sum) : sum;
                kb_vsum_store_first(to, sum, last_lanes);
            } else {
                kb_vsum_store(to, add_old ? kb_vsum_fma(kb_vsum_load(to), beta, sum) : sum);
            }
        }
    }
}

/* `preview` is a constant NULL, or has a row left. */
KB_INLINE void multiply_tile(shape tile, const kb_gemm_strip *s, const kb_dot_b *b, int64_t b_step,
                             int64_t col, int64_t last_lanes, const kb_gemm_preview *preview) {
    KB_TILE_DECLARE(sums);
    const kb_dot_a *a_rows[KB_TILE_ROWS] = {0};
    KB_EACH (i, tile.rows, KB_TILE_ROWS) {
        a_rows[i] = kb_tile_opaque((const kb_dot_a *)s->a.at + i * s->a.row_step);
    }
    /* Constant steps save instructions, where the operands are always packed. */
    const int64_t a_next = KB_DOT_B_TYPE == KB_F32 ? s->a.col_step : KB_DOT_GROUP;
    const int64_t b_next = KB_DOT_GROUP == 1 ? b_step : PACKED_STEP;
    uintptr_t previewed = preview ? preview->row : 0;
    KB_TILE_UNROLL
    for (int64_t left = s->steps, p = 0; left > 0; left--, p += a_next, b += b_next) {
        add_products(tile, sums, s, a_rows, p, b);
        if (preview) {
            __builtin_prefetch((const void *)previewed, 0, 2);
            previewed += (uintptr_t)preview->pace;
        }
    }
    KB_EACH (panel, tile.panels, MOST_PANELS) {
        const kb_tile_row *own = sums + panel * rows_of_sums(tile.rows);
        complete_sums(tile, own, s, col + panel * KB_TILE_COLS);
        if (s->beta == 0) {
            store_panel(tile, own, s, col + panel * KB_TILE_COLS, last_lanes, false);
        } else {
            store_panel(tile, own, s, col + panel * KB_TILE_COLS, last_lanes, true);
        }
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

KB_INLINE void multiply_strip(int rows, kb_gemm_strip *s) {
    const int panels = rows <= 2 ? MOST_PANELS / rows_of_sums(rows) : 1;
    const kb_dot_b *b = s->b;
    int64_t col = 0, panel = 0;
    for (; panels > 1 && col + panels * KB_TILE_COLS <= s->cols;
         col += panels * KB_TILE_COLS, panel += panels) {
        const shape wide = {rows, panels, KB_TILE_VECTORS, false};
        multiply_tile(wide, s, b + panel * s->panel_step, s->b_step, col, 0, NULL);
    }
    for (; col + KB_TILE_COLS <= s->cols; col += KB_TILE_COLS, panel++) {
        const shape full = {rows, 1, KB_TILE_VECTORS, false};
        if (s->prefetch_c) {
            prefetch_c(rows, s, col);
        }
        kb_gemm_preview *preview = s->next_a.rows_left > 0 ? &s->next_a : &s->next_b;
        if (preview->rows_left > 0) {
            multiply_tile(full, s, b + panel * s->panel_step, s->b_step, col, 0, preview);
            preview->rows_left--;
            preview->row += (uintptr_t)preview->step;
        } else {
            multiply_tile(full, s, b + panel * s->panel_step, s->b_step, col, 0, NULL);
        }
    }
    KB_UNROLL
    for (int vectors = 1; vectors <= KB_TILE_VECTORS; vectors++) {
        const int64_t last_lanes = s->cols - col - (vectors - 1) * kb_vf_lanes();
        if (last_lanes > 0 && last_lanes <= kb_vf_lanes()) {
            multiply_tile((shape){rows, 1, vectors, true}, s, s->b_tail, s->tail_step, col, last_lanes, NULL);
        }
    }
    kb_simd_leave();
}

/* A function for each height, so that each gets its own register allocation and its name in a profile. */
#define DEFINE_STRIP(name, rows)         \
    static void name(kb_gemm_strip *s) { \
        multiply_strip(rows, s);         \
    }
DEFINE_STRIP(strip_of_1, 1)
DEFINE_STRIP(strip_of_2, 2)
DEFINE_STRIP(strip_of_3, 3)
DEFINE_STRIP(strip_of_4, 4)
DEFINE_STRIP(strip_of_5, 5)
DEFINE_STRIP(strip_of_6, 6)

static void any_strip(kb_gemm_strip *s) {
    static void (*const by_height[KB_TILE_ROWS])(kb_gemm_strip *) = {strip_of_1, strip_of_2, strip_of_3,
                                                                     strip_of_4, strip_of_5, strip_of_6};
    by_height[s->rows - 1](s);
}

#ifndef KB_DOT_FLOATS
/* A shift makes each sum too large by what a row of shifted zeros gives. Either shift turns 0 into 0x80. */
static void find_unshift(const void *panels, int64_t panel_step, int64_t steps, int64_t cols,
                         uint32_t *unshift) {
    kb_dot_a zeros[KB_DOT_GROUP];
    memset(zeros, 0x80, sizeof zeros);
    const kb_dot_a *const row[KB_TILE_ROWS] = {zeros};
    for (int64_t col = 0; col < cols; col += KB_TILE_COLS) {
        const kb_dot_b *b = (const kb_dot_b *)panels + col / KB_TILE_COLS * panel_step;
        KB_TILE_DECLARE(sums);
        for (int64_t step = 0; step < steps; step++) {
            kb_tile_step(1, KB_TILE_VECTORS, sums, row, 0, b + step * PACKED_STEP);
        }
        kb_tile_settle(1, KB_TILE_VECTORS, sums);
        KB_EACH (v, KB_TILE_VECTORS, KB_TILE_VECTORS) {
            kb_vsum_store(unshift + col + v * kb_vf_lanes(),
                          kb_vsum_mul(*sums[0][v], kb_vsum_set(UINT32_MAX)));
        }
    }
    kb_simd_leave();
}
#endif

static int64_t lanes(void) {
    return kb_vf_lanes();
}

const kb_gemm_tiles KB_WITH_DOT(kb_gemm_tiles) = {
    .lanes = lanes,
    .tile_rows = KB_TILE_ROWS,
    .tile_vectors = KB_TILE_VECTORS,
    .group = KB_DOT_GROUP,
    .a_type = KB_DOT_A_TYPE,
    .b_type = KB_DOT_B_TYPE,
    .block_depth = BLOCK_ROW_BYTES / sizeof(kb_dot_a),
    .block_size = BLOCK_BYTES / sizeof(kb_dot_b),
    .strip = any_strip,
    .pack_a = KB_WITH_DOT(kb_gemm_pack_a),
    .pack_b = KB_WITH_DOT(kb_gemm_pack_b),
#ifndef KB_DOT_FLOATS
    .find_unshift = sizeof(kb_dot_a) == 1 ? find_unshift : NULL,
#endif
};

#endif
