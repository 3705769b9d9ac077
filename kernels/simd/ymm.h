/* The 256-bit transposition that the AVX and AVX-512 headers share. */
#ifndef KB_SIMD_YMM_H
#define KB_SIMD_YMM_H

#include "xmm.h"

#define KB_SQUARE 8

KB_INLINE void kb_transpose_square(int side, const float *from, int64_t from_step, float *to,
                                   int64_t to_step) {
    if (side == 4) {
        kb_xmm_transpose(from, from_step, to, to_step);
        return;
    }
    KB_UNROLL
    for (int half = 0; half < 8; half += 4) {
        /* Loading rows i and i + 4 into one register saves the shuffles that cross its halves. */
        __m256 rows[4];
        KB_UNROLL
        for (int i = 0; i < 4; i++) {
            rows[i] = _mm256_loadu2_m128(from + (i + 4) * from_step + half, from + i * from_step + half);
        }
        __m256 low01 = _mm256_unpacklo_ps(rows[0], rows[1]), high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
        __m256 low23 = _mm256_unpacklo_ps(rows[2], rows[3]), high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
        float *first = to + half * to_step;
        _mm256_storeu_ps(first, _mm256_shuffle_ps(low01, low23, _MM_SHUFFLE(1, 0, 1, 0)));
        _mm256_storeu_ps(first + to_step, _mm256_shuffle_ps(low01, low23, _MM_SHUFFLE(3, 2, 3, 2)));
        _mm256_storeu_ps(first + 2 * to_step, _mm256_shuffle_ps(high01, high23, _MM_SHUFFLE(1, 0, 1, 0)));
        _mm256_storeu_ps(first + 3 * to_step, _mm256_shuffle_ps(high01, high23, _MM_SHUFFLE(3, 2, 3, 2)));
    }
}

#endif
