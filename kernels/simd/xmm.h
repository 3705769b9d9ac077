/* The 128-bit pieces that the SSE and AVX headers share. */
#ifndef KB_SIMD_XMM_H
#define KB_SIMD_XMM_H

#include <immintrin.h>

/* `count` is 1 to 4. */
KB_INLINE __m128 kb_xmm_load_first(const float *from, int64_t count) {
    if (count == 4) {
        return _mm_loadu_ps(from);
    }
    if (count == 1) {
        return _mm_load_ss(from);
    }
    __m128 pair = _mm_castsi128_ps(_mm_loadu_si64(from));
    return count == 2 ? pair : _mm_movelh_ps(pair, _mm_load_ss(from + 2));
}

KB_INLINE void kb_xmm_store_first(float *to, __m128 v, int64_t count) {
    if (count == 4) {
        _mm_storeu_ps(to, v);
    } else if (count == 1) {
        _mm_store_ss(to, v);
    } else {
        _mm_storeu_si64(to, _mm_castps_si128(v));
        if (count == 3) {
            _mm_store_ss(to + 2, _mm_movehl_ps(v, v));
        }
    }
}

KB_INLINE float kb_xmm_sum(__m128 v) {
    __m128 pair = _mm_add_ps(v, _mm_movehl_ps(v, v));
    return _mm_cvtss_f32(_mm_add_ss(pair, _mm_movehdup_ps(pair)));
}

KB_INLINE float kb_xmm_largest(__m128 v) {
    __m128 pair = _mm_max_ps(v, _mm_movehl_ps(v, v));
    return _mm_cvtss_f32(_mm_max_ss(pair, _mm_movehdup_ps(pair)));
}

KB_INLINE void kb_xmm_transpose(const float *from, int64_t from_step, float *to, int64_t to_step) {
    __m128 rows[4];
    KB_UNROLL
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm_loadu_ps(from + i * from_step);
    }
    _MM_TRANSPOSE4_PS(rows[0], rows[1], rows[2], rows[3]);
    KB_UNROLL
    for (int i = 0; i < 4; i++) {
        _mm_storeu_ps(to + i * to_step, rows[i]);
    }
}

#endif
