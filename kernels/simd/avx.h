/* AVX, and the part of AVX2 that differs from it only by an instruction. simd.h describes the names. */
#ifndef KB_SIMD_AVX_H
#define KB_SIMD_AVX_H

#ifndef KB_SIMD_AVX2
#define KB_SIMD_ONLY_F32
#endif
#include "x86.h"

typedef __m256 kb_vf;
typedef __m256 kb_vm;
#define KB_VF_REGISTERS 16
#define KB_TILE_WIDTH 16
#define KB_L2_BYTES (256 << 10)

KB_INLINE int64_t kb_vf_lanes(void) {
    return 8;
}

KB_INLINE kb_vf kb_vf_set(float value) {
    return _mm256_set1_ps(value);
}

KB_INLINE kb_vf kb_vf_load(const float *from) {
    return _mm256_loadu_ps(from);
}

KB_INLINE void kb_vf_store(float *to, kb_vf v) {
    _mm256_storeu_ps(to, v);
}

KB_INLINE kb_vf kb_vf_add(kb_vf a, kb_vf b) {
    return _mm256_add_ps(a, b);
}

KB_INLINE kb_vf kb_vf_mul(kb_vf a, kb_vf b) {
    return _mm256_mul_ps(a, b);
}

KB_INLINE kb_vf kb_vf_fma(kb_vf a, kb_vf b, kb_vf c) {
#ifdef __FMA__
    return _mm256_fmadd_ps(a, b, c);
#else
    return _mm256_add_ps(_mm256_mul_ps(a, b), c);
#endif
}

KB_INLINE kb_vf kb_vf_sub(kb_vf a, kb_vf b) {
    return _mm256_sub_ps(a, b);
}

KB_INLINE kb_vf kb_vf_div(kb_vf a, kb_vf b) {
    return _mm256_div_ps(a, b);
}

KB_INLINE kb_vf kb_vf_min(kb_vf a, kb_vf b) {
    return _mm256_min_ps(a, b);
}

KB_INLINE kb_vf kb_vf_max(kb_vf a, kb_vf b) {
    return _mm256_max_ps(a, b);
}

KB_INLINE kb_vf kb_vf_abs(kb_vf v) {
    return _mm256_andnot_ps(_mm256_set1_ps(-0.0F), v);
}

KB_INLINE kb_vm kb_vf_lt(kb_vf a, kb_vf b) {
    return _mm256_cmp_ps(a, b, _CMP_LT_OQ);
}

KB_INLINE kb_vm kb_vf_le(kb_vf a, kb_vf b) {
    return _mm256_cmp_ps(a, b, _CMP_LE_OQ);
}

KB_INLINE kb_vm kb_vf_eq(kb_vf a, kb_vf b) {
    return _mm256_cmp_ps(a, b, _CMP_EQ_OQ);
}

KB_INLINE kb_vf kb_vf_select(kb_vm mask, kb_vf yes, kb_vf no) {
#ifdef __AVX2__
    return _mm256_blendv_ps(no, yes, mask);
#else
    /* gcc 12 turns the blend into a comparison of integers, which AVX does one lane at a time. */
    return _mm256_or_ps(_mm256_and_ps(mask, yes), _mm256_andnot_ps(mask, no));
#endif
}

KB_INLINE kb_vf kb_vf_load_first(const float *from, int64_t count) {
    /* Not vmaskmovps: its stores are slow on AMD, and qemu faults on the masked-off lanes of its loads. */
    if (count <= 4) {
        return _mm256_set_m128(_mm_setzero_ps(), kb_xmm_load_first(from, count));
    }
    return _mm256_set_m128(kb_xmm_load_first(from + 4, count - 4), _mm_loadu_ps(from));
}

KB_INLINE void kb_vf_store_first(float *to, kb_vf v, int64_t count) {
    if (count <= 4) {
        kb_xmm_store_first(to, _mm256_castps256_ps128(v), count);
    } else {
        _mm_storeu_ps(to, _mm256_castps256_ps128(v));
        kb_xmm_store_first(to + 4, _mm256_extractf128_ps(v, 1), count - 4);
    }
}

KB_INLINE float kb_vf_sum(kb_vf v) {
    return kb_xmm_sum(_mm_add_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1)));
}

KB_INLINE kb_vf kb_vf_keep(kb_vm mask, kb_vf v) {
    return _mm256_and_ps(mask, v);
}

KB_INLINE kb_vm kb_vm_first(int64_t count) {
    return kb_vf_lt(_mm256_setr_ps(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_ps((float)count));
}

KB_INLINE float kb_vf_largest(kb_vf v) {
    return kb_xmm_largest(_mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1)));
}

/* An integer instruction on a vector and a vector, or on a vector and a number. AVX has them only for halves.
 */
#ifdef __AVX2__
#define KB_ON_BITS(op, a, b) _mm256_castsi256_ps(_mm256_##op(_mm256_castps_si256(a), _mm256_castps_si256(b)))
#define KB_SHIFT_BITS(op, v, places) _mm256_castsi256_ps(_mm256_##op(_mm256_castps_si256(v), places))
#else
#define KB_HALF(v, which) _mm_castps_si128(_mm256_extractf128_ps(v, which))
#define KB_HALVES(low, high) _mm256_castsi256_ps(_mm256_setr_m128i(low, high))
#define KB_ON_BITS(op, a, b) \
    KB_HALVES(_mm_##op(KB_HALF(a, 0), KB_HALF(b, 0)), _mm_##op(KB_HALF(a, 1), KB_HALF(b, 1)))
#define KB_SHIFT_BITS(op, v, places) \
    KB_HALVES(_mm_##op(KB_HALF(v, 0), places), _mm_##op(KB_HALF(v, 1), places))
#endif

KB_INLINE kb_vf kb_bits_add(kb_vf a, kb_vf b) {
    return KB_ON_BITS(add_epi32, a, b);
}

KB_INLINE kb_vf kb_bits_sub(kb_vf a, kb_vf b) {
    return KB_ON_BITS(sub_epi32, a, b);
}

KB_INLINE kb_vf kb_bits_min(kb_vf a, kb_vf b) {
    return KB_ON_BITS(min_epi32, a, b);
}

KB_INLINE kb_vm kb_bits_lt(kb_vf a, kb_vf b) {
    return KB_ON_BITS(cmpgt_epi32, b, a);
}

KB_INLINE kb_vf kb_bits_shift_left(kb_vf v, int places) {
    return KB_SHIFT_BITS(slli_epi32, v, places);
}

KB_INLINE kb_vf kb_bits_shift_right(kb_vf v, int places) {
    return KB_SHIFT_BITS(srli_epi32, v, places);
}

KB_INLINE void kb_simd_leave(void) {
    _mm256_zeroupper();
}

#endif
