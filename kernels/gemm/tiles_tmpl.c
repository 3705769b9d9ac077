/* The main microkernel: elements of A, broadcast, times rows of B. Every tile shape is one inlined copy
 * of multiply_tile, with a constant `shape`. */
#include "template.h"

#define MOST_PANELS 4

/* With 24 FMAs in a step, the loop's own instructions don't matter. clang 14 spills when it unrolls. */
#if KB_VF_REGISTERS == 16 && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
#define UNROLL_DEPTH _Pragma("GCC unroll 4")
#else
#define UNROLL_DEPTH
#endif

/* One or two rows have too few sums to hide the latency of an FMA, so they take several panels at once.
 * Row i of panel p is then sums[p * rows + i]. */
typedef struct shape {
    int rows, panels, vectors;
    bool ragged; /* the last vector may be partly outside C */
} shape;

KB_INLINE void add_products(shape tile, const vector_row *sums, const kb_gemm_strip *s,
                            const float *const *a_rows, int64_t p, const float *b) {
    KB_EACH (panel, tile.panels, MOST_PANELS) {
        const float *from = b + panel * s->panel_step;
        DECLARE_ROW(b_row);
        KB_EACH (v, tile.vectors, TILE_VECTORS) {
            *b_row[v] = kb_vf_load(from + v * kb_vf_lanes());
        }
        KB_EACH (i, tile.rows, TILE_ROWS) {
            kb_vf element = kb_vf_set(a_rows[i][p]);
            KB_EACH (v, tile.vectors, TILE_VECTORS) {
                kb_vf *sum = sums[panel * tile.rows + i][v];
                *sum = kb_vf_fma(element, *b_row[v], *sum);
            }
        }
        KB_UNROLL
        for (int64_t line = 0; line < PANEL_LINES; line++) {
            prefetch(from + line * KB_GEMM_LINE, s->b_ahead);
        }
    }
}

KB_INLINE void scale_sums(shape tile, const vector_row *sums, float alpha) {
    KB_EACH (i, tile.panels * tile.rows, TILE_ROWS) {
        KB_EACH (v, tile.vectors, TILE_VECTORS) {
            *sums[i][v] = kb_vf_mul(*sums[i][v], kb_vf_set(alpha));
        }
    }
}

KB_INLINE void store_sums(shape tile, const vector_row *sums, const kb_gemm_strip *s, float *c,
                          int64_t last_lanes, bool add_old) {
    const kb_vf beta = kb_vf_set(s->beta);
    const int64_t c_step = s->c_step;
    KB_EACH (i, tile.panels * tile.rows, TILE_ROWS) {
        KB_EACH (v, tile.vectors, TILE_VECTORS) {
            float *to = c + i % tile.rows * c_step + i / tile.rows * TILE_COLS + v * kb_vf_lanes();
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

/* Stops the compiler from deriving each row's address from the last one's, at an addition for each load. */
KB_INLINE const float *opaque(const float *address) {
    __asm__("" : "+r"(address));
    return address;
}

/* `preview` is a constant NULL, or has a row left. */
KB_INLINE void multiply_tile(shape tile, const kb_gemm_strip *s, const float *b, int64_t b_step, float *c,
                             int64_t last_lanes, const kb_gemm_preview *preview) {
    DECLARE_SUMS(sums);
    const float *a_rows[TILE_ROWS] = {0};
    KB_EACH (i, tile.rows, TILE_ROWS) {
        a_rows[i] = opaque(s->a.at + i * s->a.row_step);
    }
    uintptr_t previewed = preview ? preview->row : 0;
    UNROLL_DEPTH
    for (int64_t left = s->depth, p = 0; left > 0; left--, p += s->a.col_step, b += b_step) {
        add_products(tile, sums, s, a_rows, p, b);
        if (preview) {
            __builtin_prefetch((const void *)previewed, 0, 2);
            previewed += (uintptr_t)preview->pace;
        }
    }
    if (s->alpha != 1) {
        scale_sums(tile, sums, s->alpha);
    }
    if (s->beta == 0) {
        store_sums(tile, sums, s, c, last_lanes, false);
    } else {
        store_sums(tile, sums, s, c, last_lanes, true);
    }
}

/* Where rows start within a line, the tile before has fetched the first. */
KB_INLINE void prefetch_c(int rows, const kb_gemm_strip *s, int64_t col) {
    KB_EACH (i, rows, TILE_ROWS) {
        for (int64_t j = 0; j < TILE_COLS; j += KB_GEMM_LINE) {
            prefetch(s->c, i * s->c_step + col + j + KB_GEMM_LINE - 1);
        }
    }
}

KB_INLINE void multiply_strip(int rows, kb_gemm_strip *s) {
    const int panels = rows <= 2 ? MOST_PANELS / rows : 1;
    int64_t col = 0, panel = 0;
    for (; panels > 1 && col + panels * TILE_COLS <= s->cols; col += panels * TILE_COLS, panel += panels) {
        const shape wide = {rows, panels, TILE_VECTORS, false};
        multiply_tile(wide, s, s->b + panel * s->panel_step, s->b_step, s->c + col, 0, NULL);
    }
    for (; col + TILE_COLS <= s->cols; col += TILE_COLS, panel++) {
        const shape full = {rows, 1, TILE_VECTORS, false};
        if (s->prefetch_c) {
            prefetch_c(rows, s, col);
        }
        kb_gemm_preview *preview = s->next_a.rows_left > 0 ? &s->next_a : &s->next_b;
        if (preview->rows_left > 0) {
            multiply_tile(full, s, s->b + panel * s->panel_step, s->b_step, s->c + col, 0, preview);
            preview->rows_left--;
            preview->row += (uintptr_t)preview->step;
        } else {
            multiply_tile(full, s, s->b + panel * s->panel_step, s->b_step, s->c + col, 0, NULL);
        }
    }
    KB_UNROLL
    for (int vectors = 1; vectors <= TILE_VECTORS; vectors++) {
        const int64_t last_lanes = s->cols - col - (vectors - 1) * kb_vf_lanes();
        if (last_lanes > 0 && last_lanes <= kb_vf_lanes()) {
            multiply_tile((shape){rows, 1, vectors, true}, s, s->b_tail, s->tail_step, s->c + col, last_lanes,
                          NULL);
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
    static void (*const by_height[TILE_ROWS])(kb_gemm_strip *) = {strip_of_1, strip_of_2, strip_of_3,
                                                                  strip_of_4, strip_of_5, strip_of_6};
    by_height[s->rows - 1](s);
}

static int64_t lanes(void) {
    return kb_vf_lanes();
}

const kb_gemm_isa KB_WITH_ISA(kb_gemm_isa) = {
    .lanes = lanes,
    .tile_rows = TILE_ROWS,
    .tile_vectors = TILE_VECTORS,
    .block_depth = BLOCK_DEPTH,
    .block_size = BLOCK_BYTES / sizeof(float),
    .strip = any_strip,
    .streams = KB_WITH_ISA(kb_gemm_streams),
    .dots = KB_WITH_ISA(kb_gemm_dots),
    .pack = KB_WITH_ISA(kb_gemm_pack),
    .transpose = KB_WITH_ISA(kb_gemm_transpose),
};
