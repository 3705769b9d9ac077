/* The register tile that GEMM and convolution share, for the step that dot.h selects:
 *
 *     KB_TILE_DECLARE(sums);                                   all zero
 *     kb_tile_accumulate(rows, vectors, sums, a_rows, depth, panel);   as often as needed
 *     kb_tile_settle(rows, vectors, sums);                     once
 *     kb_vsum_store(to, *sums[i][v]);                          row i, from column v * kb_vf_lanes()
 *
 * `rows` and `vectors` must be constants after inlining. Each row of A has its own pointer, to `depth`
 * contiguous kb_dot_a. A panel of B is KB_TILE_COLS wide, however few `vectors` are used, and holds element
 * (k, j) at kb_tile_index(k, j). `depth` is a multiple of KB_DOT_GROUP. The packers pad B with zeros, so
 * integers of A past the true depth may be anything that is readable.
 *
 * With gcc on AArch64, compile with -fno-schedule-insns, or the sums spill.
 */
#ifndef KB_SIMD_DOT_TILE_H
#define KB_SIMD_DOT_TILE_H

#include "dot.h"
#include "gemm/view.h"

/* A tile's sums take three quarters of the registers; the rest hold a row of B and a group of A. */
#define KB_TILE_ROWS 6
#define KB_TILE_VECTORS (KB_VF_REGISTERS / 8)
#define KB_TILE_COLS (KB_TILE_VECTORS * kb_vf_lanes())

/* SVE vectors can't be array elements, so these declare separate variables and an array of their
 * addresses. Once the loops over it are unrolled, the compiler keeps only the registers. */
#define KB_TILE_DECLARE_FOUR(type, name, value)                                             \
    type name##_0 = (value), name##_1 = name##_0, name##_2 = name##_0, name##_3 = name##_0; \
    __typeof__(name##_0) *const name[4] = {&name##_0, &name##_1, &name##_2, &name##_3}
#define KB_TILE_DECLARE(name)                            \
    KB_TILE_DECLARE_FOUR(kb_vsum, row0, kb_vsum_set(0)); \
    KB_TILE_DECLARE_FOUR(kb_vsum, row1, kb_vsum_set(0)); \
    KB_TILE_DECLARE_FOUR(kb_vsum, row2, kb_vsum_set(0)); \
    KB_TILE_DECLARE_FOUR(kb_vsum, row3, kb_vsum_set(0)); \
    KB_TILE_DECLARE_FOUR(kb_vsum, row4, kb_vsum_set(0)); \
    KB_TILE_DECLARE_FOUR(kb_vsum, row5, kb_vsum_set(0)); \
    const kb_tile_row name[KB_TILE_ROWS] = {row0, row1, row2, row3, row4, row5}
typedef kb_vsum *const *kb_tile_row;

/* Goes before the loop along k. With 24 sums, the loop's own instructions don't matter. clang 14 spills
 * when it unrolls. */
#if KB_VF_REGISTERS == 16 && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
#define KB_TILE_UNROLL _Pragma("GCC unroll 4")
#else
#define KB_TILE_UNROLL
#endif

KB_INLINE int64_t kb_tile_index(int64_t k, int64_t col) {
    return (k / KB_DOT_GROUP * KB_TILE_COLS + col) * KB_DOT_GROUP + k % KB_DOT_GROUP;
}

/* Stops the compiler from deriving each row's address from the last one's, at an addition for each load. */
KB_INLINE const kb_dot_a *kb_tile_opaque(const kb_dot_a *address) {
    __asm__("" : "+r"(address));
    return address;
}

#ifndef KB_DOT_PAIRS_ROWS
/* One group: of A from a_rows[i] + offset, and of B from `b`. */
KB_INLINE void kb_tile_step(int rows, int vectors, const kb_tile_row *sums, const kb_dot_a *const *a_rows,
                            int64_t offset, const kb_dot_b *b) {
    KB_TILE_DECLARE_FOUR(kb_dot_vb, b_row, kb_dot_load_b(b));
    KB_EACH (v, vectors - 1, KB_TILE_VECTORS - 1) {
        *b_row[v + 1] = kb_dot_load_b(b + (v + 1) * kb_vf_lanes() * KB_DOT_GROUP);
    }
    KB_EACH (i, rows, KB_TILE_ROWS) {
        const kb_dot_va a = kb_dot_load_a(a_rows[i] + offset);
        KB_EACH (v, vectors, KB_TILE_VECTORS) {
            *sums[i][v] = kb_dot_step(*sums[i][v], a, *b_row[v]);
        }
    }
}

KB_INLINE void kb_tile_settle(int rows, int vectors, const kb_tile_row *sums) {
    KB_EACH (i, rows, KB_TILE_ROWS) {
        KB_EACH (v, vectors, KB_TILE_VECTORS) {
            *sums[i][v] = kb_dot_settle(*sums[i][v]);
        }
    }
}

#else
/* Until they settle, sums[2 * i + half][v] holds rows 2 * i and 2 * i + 1 of that half of the vector's
 * columns. An odd last row pairs with itself, so it uses one more row of `sums`. */
KB_INLINE void kb_tile_step(int rows, int vectors, const kb_tile_row *sums, const kb_dot_a *const *a_rows,
                            int64_t offset, const kb_dot_b *b) {
    kb_dot_va a[KB_TILE_ROWS / 2] = {0};
    KB_EACH (i, (rows + 1) / 2, KB_TILE_ROWS / 2) {
        const int upper = 2 * i, lower = upper + 1 < rows ? upper + 1 : upper;
        a[i] = vcombine_s8(vld1_s8(a_rows[upper] + offset), vld1_s8(a_rows[lower] + offset));
    }
    KB_EACH (half, 2 * vectors, 2 * KB_TILE_VECTORS) {
        const kb_dot_vb columns = kb_dot_load_b(b + half * sizeof(kb_dot_vb));
        KB_EACH (i, (rows + 1) / 2, KB_TILE_ROWS / 2) {
            kb_vsum *sum = sums[2 * i + half % 2][half / 2];
            *sum = kb_dot_step(*sum, a[i], columns);
        }
    }
}

KB_INLINE void kb_tile_settle(int rows, int vectors, const kb_tile_row *sums) {
    KB_EACH (i, (rows + 1) / 2, KB_TILE_ROWS / 2) {
        const kb_tile_row upper = sums[(int64_t)2 * i], lower = sums[2 * i + 1];
        KB_EACH (v, vectors, KB_TILE_VECTORS) {
            const uint64x2_t left = (uint64x2_t)*upper[v], right = (uint64x2_t)*lower[v];
            *upper[v] = (kb_vsum)vzip1q_u64(left, right);
            *lower[v] = (kb_vsum)vzip2q_u64(left, right);
        }
    }
}
#endif

KB_INLINE void kb_tile_accumulate(int rows, int vectors, const kb_tile_row *sums,
                                  const kb_dot_a *const *a_rows, int64_t depth, const kb_dot_b *panel) {
    const kb_dot_a *starts[KB_TILE_ROWS] = {0};
    KB_EACH (i, rows, KB_TILE_ROWS) {
        starts[i] = kb_tile_opaque(a_rows[i]);
    }
    KB_TILE_UNROLL
    for (int64_t k = 0; k < depth; k += KB_DOT_GROUP, panel += KB_DOT_GROUP * KB_TILE_COLS) {
        kb_tile_step(rows, vectors, sums, starts, k, panel);
    }
}

/* The packers, which kernels/gemm compiles for f32 and KB_DOT_INT8 on each ISA that has a variant for them.
 * Floats may come as KB_F32, KB_F16 or KB_BF16; integers as KB_S8, or for A as KB_U8. They pad the depth to
 * a whole group, and end with kb_simd_leave(). No size is 0. Steps are in elements. */

/* `b` is depth x cols. The last panel is padded with zeros to a whole vector. */
void KB_WITH_DOT(kb_gemm_pack_b)(const kb_gemm_view *b, int64_t depth, int64_t cols, void *panels,
                                 int64_t panel_step);
/* `a` is rows x depth. It applies kb_dot_a_shift. */
void KB_WITH_DOT(kb_gemm_pack_a)(const kb_gemm_view *a, int64_t rows, int64_t depth, void *to,
                                 int64_t to_step);

#endif
