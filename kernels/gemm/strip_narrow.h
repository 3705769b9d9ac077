/* A strip of tiles for bf16 and bytes. There are many such steps to compile, so each has few copies of the
 * tile, and whatever is unusual about a store goes through one function. */
#ifndef KB_GEMM_STRIP_NARROW_H
#define KB_GEMM_STRIP_NARROW_H

#include "tile_loop.h"

/* Steps in one turn of the full tile's loop. */
#if KB_VF_REGISTERS == 16 && !defined(KB_ISA_scalar)
#define UNROLLED 4
#else
#define UNROLLED 1
#endif

#ifdef KB_ISA_sve
#define MOST_TILE_COLS (KB_TILE_VECTORS * 64)
#else
#define MOST_TILE_COLS (KB_TILE_VECTORS * sizeof(kb_vsum) / KB_GEMM_WORD)
#endif

/* Row i of panel p is row p * panel_rows + i of `sums`. */
__attribute__((noinline)) static void store_from_memory(const kb_gemm_strip *s, const kb_dot_sum *sums,
                                                        int64_t panel_rows, int64_t first, int64_t end) {
    const kb_vsum alpha = kb_vsum_set((kb_dot_sum)s->alpha), beta = kb_vsum_set((kb_dot_sum)s->beta);
    const int64_t rows = s->rows, c_step = s->c_step;
    const bool add_old = s->beta != 0;
    for (int64_t col = first; col < end; col += kb_vf_lanes()) {
        const int64_t lanes = end - col >= kb_vf_lanes() ? ALL_LANES : end - col, j = col - first;
        const kb_dot_sum *from = sums + j / KB_TILE_COLS * panel_rows * KB_TILE_COLS + j % KB_TILE_COLS;
        const kb_vsum unshift =
            s->unshift ? kb_vsum_load((const kb_dot_sum *)s->unshift + col) : kb_vsum_set(0);
        for (int64_t i = 0; i < rows; i++) {
            kb_dot_sum *to = (kb_dot_sum *)s->c + i * c_step + col;
            const kb_vsum sum =
                kb_vsum_mul(kb_vsum_add(kb_vsum_load(from + i * KB_TILE_COLS), unshift), alpha);
            store_sums(to, add_old ? kb_vsum_fma(load_sums(to, lanes), beta, sum) : sum, lanes);
        }
    }
}

/* For a full tile, alpha = 1, and a beta of 0 or 1. */
KB_INLINE void store_from_registers(const kb_tile_row *sums, const kb_gemm_strip *s, int64_t col) {
    kb_dot_sum *c = (kb_dot_sum *)s->c + col;
    const int64_t c_step = s->c_step;
    const bool add_old = s->beta != 0;
    const kb_dot_sum *unshift = sizeof(kb_dot_a) == 1 ? (const kb_dot_sum *)s->unshift : NULL;
    KB_EACH (i, KB_TILE_ROWS, KB_TILE_ROWS) {
        KB_EACH (v, KB_TILE_VECTORS, KB_TILE_VECTORS) {
            kb_dot_sum *to = c + i * c_step + v * kb_vf_lanes();
            kb_vsum sum = *sums[i][v];
            sum = unshift ? kb_vsum_add(sum, kb_vsum_load(unshift + col + v * kb_vf_lanes())) : sum;
            kb_vsum_store(to, add_old ? kb_vsum_add(sum, kb_vsum_load(to)) : sum);
        }
    }
}

#if defined(KB_DOT_INT7) && defined(KB_ISA_avx2) && defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__)
/* The sums, two vectors of B, the ones and two products would be 17 registers, and compilers spill sums.
 * This reads the second vector of B from memory for each row instead. */
KB_INLINE void add_products(shape tile, const kb_tile_row *sums, const kb_gemm_strip *s,
                            const kb_dot_a *const *a_rows, int64_t p, const kb_dot_b *b) {
    if (tile.rows * tile.vectors < KB_TILE_ROWS * KB_TILE_VECTORS) {
        add_panels(tile, sums, s, a_rows, p, b);
        return;
    }
    const __m256i left = kb_dot_load_b(b), ones = _mm256_set1_epi16(1);
    KB_EACH (i, KB_TILE_ROWS, KB_TILE_ROWS) {
        __m256i first, second;
        __asm__(
            "vpbroadcastd %[a], %[second]\n\t"
            "vpmaddubsw %[left], %[second], %[first]\n\t"
            "vpmaddubsw %[right], %[second], %[second]\n\t"
            "vpmaddwd %[ones], %[first], %[first]\n\t"
            "vpmaddwd %[ones], %[second], %[second]\n\t"
            "vpaddd %[first], %[sum0], %[sum0]\n\t"
            "vpaddd %[second], %[sum1], %[sum1]"
            : [sum0] "+x"(*sums[i][0]), [sum1] "+x"(*sums[i][1]), [first] "=&x"(first), [second] "=&x"(second)
            : [a] "m"(*(const kb_dot_a(*)[KB_DOT_GROUP])(a_rows[i] + p)), [left] "x"(left),
              [right] "m"(*(const kb_dot_b(*)[sizeof left])(b + sizeof left)), [ones] "x"(ones));
    }
    prefetch(b, b_ahead(s));
}
#else
#define add_products add_panels
#endif

KB_INLINE void multiply_tile(shape tile, const kb_gemm_strip *s, const kb_dot_b *b, int64_t b_step,
                             int64_t col, kb_gemm_preview preview) {
    KB_TILE_DECLARE(sums);
    const kb_dot_a *a_rows[KB_TILE_ROWS] = {0};
    find_rows(tile.rows, s, a_rows);
    const int64_t depth = s->steps * KB_DOT_GROUP, b_next = KB_DOT_GROUP == 1 ? b_step : PACKED_STEP;
    const bool is_main = tile.rows == KB_TILE_ROWS && tile.vectors == KB_TILE_VECTORS;
    int64_t p = 0;
    for (; is_main && UNROLLED > 1 && p + UNROLLED * KB_DOT_GROUP <= depth; p += UNROLLED * KB_DOT_GROUP) {
        KB_EACH (step, UNROLLED, UNROLLED) {
            add_products(tile, sums, s, a_rows, p + step * KB_DOT_GROUP, b);
            b += b_next;
            if (step % 2 == 0) {
                __builtin_prefetch((const void *)preview.row, 0, 2);
                preview.row += 2 * (uintptr_t)preview.pace;
            }
        }
    }
    for (; p < depth; p += KB_DOT_GROUP, b += b_next) {
        add_products(tile, sums, s, a_rows, p, b);
        if (tile.panels == 1) {
            __builtin_prefetch((const void *)preview.row, 0, 2);
            preview.row += (uintptr_t)preview.pace;
        }
    }
    const int all_rows = tile.panels * rows_of_sums(tile.rows);
    kb_tile_settle(all_rows, tile.vectors, sums);
    const int64_t end = smaller(col + tile.panels * KB_TILE_COLS, s->cols);
    if (is_main && end == col + KB_TILE_COLS && s->alpha == 1 && (s->beta == 0 || s->beta == 1)) {
        store_from_registers(sums, s, col);
        return;
    }
    kb_dot_sum spilled[KB_TILE_ROWS * MOST_TILE_COLS];
    KB_EACH (i, all_rows, KB_TILE_ROWS) {
        KB_EACH (v, tile.vectors, KB_TILE_VECTORS) {
            kb_vsum_store(spilled + i * KB_TILE_COLS + v * kb_vf_lanes(), *sums[i][v]);
        }
    }
    store_from_memory(s, spilled, rows_of_sums(tile.rows), col, end);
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
