/* Shared by gemm's templates: the tile and the cache blocks of the ISA being compiled. */
#ifndef KB_GEMM_TEMPLATE_H
#define KB_GEMM_TEMPLATE_H

#include <stddef.h>

#include "microkernels.h"
#include "simd/simd.h"

/* A tile's sums take three quarters of the registers; the rest hold a row of B and an element of A. */
#define TILE_ROWS 6
#define TILE_VECTORS (KB_VF_REGISTERS / 8)
#define TILE_COLS (TILE_VECTORS * kb_vf_lanes())

/* Six rows of A this deep are 6 KiB. A block of B takes at most three quarters of the smallest L2 that is
 * common with the ISA. */
#define BLOCK_DEPTH 256
#if defined(KB_ISA_avx512) || defined(KB_ISA_sve)
#define BLOCK_BYTES (384 << 10)
#else
#define BLOCK_BYTES (192 << 10)
#endif

/* Cache lines to prefetch for each row of a panel. */
#ifdef KB_ISA_avx512
#define PANEL_LINES 4
#else
#define PANEL_LINES 1
#endif

/* SVE vectors can't be array elements, so these declare separate variables and an array of their
 * addresses. Once the loops over it are unrolled, the compiler keeps only the registers. */
#define DECLARE_ROW(name)                                                                         \
    kb_vf name##_0 = kb_vf_set(0), name##_1 = name##_0, name##_2 = name##_0, name##_3 = name##_0; \
    kb_vf *const name[4] = {&name##_0, &name##_1, &name##_2, &name##_3}
#define DECLARE_SUMS(name) \
    DECLARE_ROW(row0);     \
    DECLARE_ROW(row1);     \
    DECLARE_ROW(row2);     \
    DECLARE_ROW(row3);     \
    DECLARE_ROW(row4);     \
    DECLARE_ROW(row5);     \
    const vector_row name[TILE_ROWS] = {row0, row1, row2, row3, row4, row5}
typedef kb_vf *const *vector_row;

KB_INLINE int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

#define ALL_LANES 0

KB_INLINE kb_vf load_lanes(const float *from, int64_t lanes) {
    return lanes == ALL_LANES ? kb_vf_load(from) : kb_vf_load_first(from, lanes);
}

/* An integer, since the address may lie outside the tensor. */
KB_INLINE void prefetch(const float *base, int64_t offset) {
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)offset * sizeof(float)));
}

void KB_WITH_ISA(kb_gemm_streams)(const kb_gemm_product *product);
void KB_WITH_ISA(kb_gemm_dots)(const kb_gemm_product *product);
void KB_WITH_ISA(kb_gemm_pack)(const kb_gemm_view *b, int64_t depth, int64_t cols, float *panels);
void KB_WITH_ISA(kb_gemm_transpose)(const float *from, int64_t from_step, int64_t rows, int64_t cols,
                                    float *to, int64_t to_step);

#endif
