/* A strip of tiles for bf16 and bytes. There are many such steps to compile, so each has few copies of the
 * tile, and all leave their sums on the stack for one function to store. */
#ifndef KB_GEMM_STRIP_NARROW_H
#define KB_GEMM_STRIP_NARROW_H

#include "tile_loop.h"

#ifdef KB_ISA_sve
#define MOST_TILE_COLS (KB_TILE_VECTORS * 64)
#else
#define MOST_TILE_COLS (KB_TILE_VECTORS * sizeof(kb_vsum) / KB_GEMM_WORD)
#endif

KB_INLINE kb_vsum load_unshift(const kb_gemm_strip *s, int64_t col) {
    return s->unshift ? kb_vsum_load((const kb_dot_sum *)s->unshift + col) : kb_vsum_set(0);
}

KB_INLINE void store_any(const kb_gemm_strip *s, const kb_dot_sum *sums, int64_t panel_rows, int64_t first,
                         int64_t end) {
    const kb_vsum alpha = kb_vsum_set((kb_dot_sum)s->alpha), beta = kb_vsum_set((kb_dot_sum)s->beta);
    const int64_t rows = s->rows, c_step = s->c_step;
    const bool add_old = s->beta != 0;
    for (int64_t col = first; col < end; col += kb_vf_lanes()) {
        const int64_t lanes = end - col >= kb_vf_lanes() ? ALL_LANES : end - col, j = col - first;
        const kb_dot_sum *from = sums + j / KB_TILE_COLS * panel_rows * KB_TILE_COLS + j % KB_TILE_COLS;
        const kb_vsum unshift = load_unshift(s, col);
        for (int64_t i = 0; i < rows; i++) {
            kb_dot_sum *to = (kb_dot_sum *)s->c + i * c_step + col;
            const kb_vsum sum =
                kb_vsum_mul(kb_vsum_add(kb_vsum_load(from + i * KB_TILE_COLS), unshift), alpha);
            store_sums(to, add_old ? kb_vsum_fma(load_sums(to, lanes), beta, sum) : sum, lanes);
        }
    }
}

/* For one whole panel, alpha = 1, and a beta of 0 or 1. */
KB_INLINE void store_plainly(const kb_gemm_strip *s, const kb_dot_sum *sums, int64_t col, bool add_old) {
    const int64_t rows = s->rows, c_step = s->c_step;
    kb_dot_sum *to = (kb_dot_sum *)s->c + col;
    KB_TILE_DECLARE_FOUR(kb_vsum, unshift, kb_vsum_set(0));
    KB_EACH (v, KB_TILE_VECTORS, KB_TILE_VECTORS) {
        *unshift[v] = load_unshift(s, col + v * kb_vf_lanes());
    }
    for (int64_t i = 0; i < rows; i++) {
        KB_EACH (v, KB_TILE_VECTORS, KB_TILE_VECTORS) {
            const int64_t j = v * kb_vf_lanes();
            kb_vsum sum = kb_vsum_load(sums + i * KB_TILE_COLS + j);
            sum = sizeof(kb_dot_a) == 1 ? kb_vsum_add(sum, *unshift[v]) : sum;
            kb_vsum_store(to + i * c_step + j,
                          add_old ? kb_vsum_add(sum, kb_vsum_load(to + i * c_step + j)) : sum);
        }
    }
}

/* Columns `first` to `end` - 1. Row i of panel p is row p * panel_rows + i of `sums`. */
__attribute__((noinline)) static void store_tile(const kb_gemm_strip *s, const kb_dot_sum *sums,
                                                 int64_t panel_rows, int64_t first, int64_t end) {
    const bool is_plain = end == first + KB_TILE_COLS && s->alpha == 1;
    if (is_plain && s->beta == 0) {
        store_plainly(s, sums, first, false);
    } else if (is_plain && s->beta == 1) {
        store_plainly(s, sums, first, true);
    } else {
        store_any(s, sums, panel_rows, first, end);
    }
}

#if defined(KB_DOT_INT7) && defined(KB_ISA_avx2) && defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__)
/* The sums, two vectors of B, the ones and two products would be 17 registers, and compilers spill sums.
 * This reads the second vector of B from memory for each row instead. */
KB_INLINE void add_full_products(const kb_tile_row *sums, const kb_gemm_strip *s,
                                 const kb_dot_a *const *a_rows, int64_t p, const kb_dot_b *b) {
    const __m256i left = kb_dot_load_b(b), ones = _mm256_set1_epi16(1);
    KB_EACH (i, KB_TILE_ROWS, KB_TILE_ROWS) {
        kb_vsum sum0 = *sums[i][0], sum1 = *sums[i][1], first, second;
        __asm__("vpbroadcastd %[a], %[second]\n\t"
                "vpmaddubsw %[left], %[second], %[first]\n\t"
                "vpmaddubsw %[right], %[second], %[second]\n\t"
                "vpmaddwd %[ones], %[first], %[first]\n\t"
                "vpmaddwd %[ones], %[second], %[second]\n\t"
                "vpaddd %[first], %[sum0], %[sum0]\n\t"
                "vpaddd %[second], %[sum1], %[sum1]"
                : [sum0] "+x"(sum0), [sum1] "+x"(sum1), [first] "=&x"(first), [second] "=&x"(second)
                : [a] "m"(*(const kb_dot_a(*)[KB_DOT_GROUP])(a_rows[i] + p)), [left] "x"(left),
                  [right] "m"(*(const kb_dot_b(*)[sizeof left])(b + sizeof left)), [ones] "x"(ones));
        *sums[i][0] = sum0;
        *sums[i][1] = sum1;
    }
    prefetch(b, b_ahead(s));
}
#else
KB_INLINE void add_full_products(const kb_tile_row *sums, const kb_gemm_strip *s,
                                 const kb_dot_a *const *a_rows, int64_t p, const kb_dot_b *b) {
    add_panels((shape){KB_TILE_ROWS, 1, KB_TILE_VECTORS, false}, sums, s, a_rows, p, b);
}
#endif

KB_INLINE void multiply_tile(shape tile, const kb_gemm_strip *s, const kb_dot_b *b, int64_t b_step,
                             int64_t col, kb_gemm_preview preview) {
    KB_TILE_DECLARE(sums);
    const kb_dot_a *a_rows[KB_TILE_ROWS] = {0};
    find_rows(tile.rows, s, a_rows);
    const int64_t depth = s->steps * KB_DOT_GROUP, b_next = KB_DOT_GROUP == 1 ? b_step : PACKED_STEP;
    const bool is_main = tile.rows == KB_TILE_ROWS && tile.vectors == KB_TILE_VECTORS;
    uintptr_t previewed = preview.row;
    if (depth <= 0) {
        __builtin_unreachable(); /* a path around the loop would make gcc spill the sums inside it */
    }
    if (is_main) {
        KB_TILE_UNROLL
        for (int64_t p = 0; p < depth; p += KB_DOT_GROUP, b += b_next) {
            add_full_products(sums, s, a_rows, p, b);
            advance_preview(&previewed, preview.pace);
        }
    } else {
        for (int64_t p = 0; p < depth; p += KB_DOT_GROUP, b += b_next) {
            add_panels(tile, sums, s, a_rows, p, b);
            if (tile.panels == 1) {
                advance_preview(&previewed, preview.pace);
            }
        }
    }
    const int all_rows = tile.panels * rows_of_sums(tile.rows);
    kb_tile_settle(all_rows, tile.vectors, sums);
    const int64_t end = smaller(col + tile.panels * KB_TILE_COLS, s->cols);
    kb_dot_sum spilled[KB_TILE_ROWS * MOST_TILE_COLS];
    KB_EACH (i, all_rows, KB_TILE_ROWS) {
        KB_EACH (v, tile.vectors, KB_TILE_VECTORS) {
            kb_vsum_store(spilled + i * KB_TILE_COLS + v * kb_vf_lanes(), *sums[i][v]);
        }
    }
    store_tile(s, spilled, rows_of_sums(tile.rows), col, end);
}

/* With no row left to preview, a tile prefetches a line that is in L1 already. */
KB_INLINE kb_gemm_preview take_preview(kb_gemm_strip *s) {
    kb_gemm_preview *preview = s->next_a.rows_left > 0 ? &s->next_a : &s->next_b;
    if (preview->rows_left == 0) {
        return (kb_gemm_preview){.row = (uintptr_t)s};
    }
    const kb_gemm_preview taken = *preview;
    preview->rows_left--;
    preview->row += (uintptr_t)preview->step;
    return taken;
}

KB_INLINE void multiply_strip(int rows, kb_gemm_strip *s) {
    const int panels = rows <= 2 ? MOST_PANELS / rows_of_sums(rows) : 1;
    const kb_dot_b *b = s->b;
    int64_t col = 0, panel = 0;
    for (; panels > 1 && col + panels * KB_TILE_COLS <= s->cols;
         col += panels * KB_TILE_COLS, panel += panels) {
        multiply_tile((shape){rows, panels, KB_TILE_VECTORS, false}, s, b + panel * s->panel_step, s->b_step,
                      col, (kb_gemm_preview){0});
    }
    /* The last panel is padded to its full width, but only the highest tiles skip an empty half. */
    const int64_t half = rows >= KB_TILE_ROWS - 1 && kb_vf_lanes() > 1 ? KB_TILE_COLS / 2 : 0;
    for (; col + half < s->cols; col += KB_TILE_COLS, panel++) {
        const bool is_tail = col + KB_TILE_COLS > s->cols;
        if (s->prefetch_c) {
            prefetch_c(rows, s, col);
        }
        multiply_tile((shape){rows, 1, KB_TILE_VECTORS, false}, s,
                      is_tail ? s->b_tail : b + panel * s->panel_step, is_tail ? s->tail_step : s->b_step,
                      col, take_preview(s));
    }
    if (half > 0 && col < s->cols) {
        multiply_tile((shape){rows, 1, KB_TILE_VECTORS / 2, false}, s, s->b_tail, s->tail_step, col,
                      take_preview(s));
    }
    kb_simd_leave();
}

#endif
