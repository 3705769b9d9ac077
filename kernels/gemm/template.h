/* Shared by gemm's templates: the cache blocks of the ISA being compiled, and access to sums. */
#ifndef KB_GEMM_TEMPLATE_H
#define KB_GEMM_TEMPLATE_H

#include <stddef.h>

#include "microkernels.h"
#include "simd/dot_tile.h"

/* Six rows of A this long are 6 KiB. A block of B takes at most three quarters of the smallest L2 that is
 * common with the ISA. */
#define BLOCK_ROW_BYTES 1024
#if defined(KB_ISA_avx512) || defined(KB_ISA_avx512_vnni) || defined(KB_ISA_avx512_bf16) || \
    defined(KB_ISA_sve)
#define BLOCK_BYTES (384 << 10)
#else
#define BLOCK_BYTES (192 << 10)
#endif

KB_INLINE int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

#define ALL_LANES 0

KB_INLINE kb_vsum load_sums(const kb_dot_sum *from, int64_t lanes) {
    return lanes == ALL_LANES ? kb_vsum_load(from) : kb_vsum_load_first(from, lanes);
}

KB_INLINE void store_sums(kb_dot_sum *to, kb_vsum v, int64_t lanes) {
    if (lanes == ALL_LANES) {
        kb_vsum_store(to, v);
    } else {
        kb_vsum_store_first(to, v, lanes);
    }
}

/* An integer, since the address may lie outside the tensor. */
KB_INLINE void prefetch(const void *base, int64_t bytes) {
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)bytes));
}

kb_gemm_transposer KB_WITH_ISA(kb_gemm_transpose);

#endif
