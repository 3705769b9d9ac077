/* SSE4.2. simd.h describes the names. */
#ifndef KB_SIMD_SSE42_H
#define KB_SIMD_SSE42_H

#define KB_SIMD_SSE42
#define KB_SIMD_ONLY_F32
#include "x86.h"

typedef __m128 kb_vf;
typedef __m128 kb_vm;
#define KB_VF_REGISTERS 16
#define KB_TILE_WIDTH 8
#define KB_L2_BYTES (256 << 10)

KB_INLINE int64_t kb_vf_lanes(void) {
    return 4;
}

KB_INLINE kb_vf kb_vf_set(float value) {
    return _mm_set1_ps(value);
}

KB_INLINE kb_vf kb_vf_load(const float *from) {
    return _mm_loadu_ps(from);
}

KB_INLINE void kb_vf_store(float *to, kb_vf v) {
    _mm_storeu_ps(to, v);
}

KB_INLINE kb_vf kb_vf_add(kb_vf a, kb_vf b) {
    return _mm_add_ps(a, b);
}

KB_INLINE kb_vf kb_vf_mul(kb_vf a, kb_vf b) {
    return _mm_mul_ps(a, b);
}

KB_INLINE kb_vf kb_vf_fma(kb_vf a, kb_vf b, kb_vf c) {
    return _mm_add_ps(_mm_mul_ps(a, b), c);
}

KB_INLINE kb_vf kb_vf_sub(kb_vf a, kb_vf b) {
    return _mm_sub_ps(a, b);
}

KB_INLINE kb_vf kb_vf_div(kb_vf a, kb_vf b) {
    return _mm_div_ps(a, b);
}

KB_INLINE kb_vf kb_vf_min(kb_vf a, kb_vf b) {
    return _mm_min_ps(a, b);
}

KB_INLINE kb_vf kb_vf_max(kb_vf a, kb_vf b) {
    return _mm_max_ps(a, b);
}

KB_INLINE kb_vf kb_vf_abs(kb_vf v) {
    return _mm_andnot_ps(_mm_set1_ps(-0.0F), v);
}

KB_INLINE kb_vm kb_vf_lt(kb_vf a, kb_vf b) {
    return _mm_cmplt_ps(a, b);
}

KB_INLINE kb_vm kb_vf_le(kb_vf a, kb_vf b) {
    return _mm_cmple_ps(a, b);
}

KB_INLINE kb_vm kb_vf_eq(kb_vf a, kb_vf b) {
    return _mm_cmpeq_ps(a, b);
}

KB_INLINE kb_vf kb_vf_select(kb_vm mask, kb_vf yes, kb_vf no) {
    return _mm_blendv_ps(no, yes, mask);
}

KB_INLINE kb_vf kb_vf_load_first(const float *from, int64_t count) {
    return kb_xmm_load_first(from, count);
}

KB_INLINE void kb_vf_store_first(float *to, kb_vf v, int64_t count) {
    kb_xmm_store_first(to, v, count);
}

KB_INLINE float kb_vf_sum(kb_vf v) {
    return kb_xmm_sum(v);
}

KB_INLINE kb_vf kb_vf_keep(kb_vm mask, kb_vf v) {
    return _mm_and_ps(mask, v);
}

KB_INLINE kb_vm kb_vm_first(int64_t count) {
    return _mm_castsi128_ps(_mm_cmpgt_epi32(_mm_set1_epi32((int)count), _mm_setr_epi32(0, 1, 2, 3)));
}

KB_INLINE float kb_vf_largest(kb_vf v) {
    return kb_xmm_largest(v);
}

KB_INLINE kb_vf kb_bits_add(kb_vf a, kb_vf b) {
    return _mm_castsi128_ps(_mm_add_epi32(_mm_castps_si128(a), _mm_castps_si128(b)));
}

KB_INLINE kb_vf kb_bits_sub(kb_vf a, kb_vf b) {
    return _mm_castsi128_ps(_mm_sub_epi32(_mm_castps_si128(a), _mm_castps_si128(b)));
}

KB_INLINE kb_vf kb_bits_min(kb_vf a, kb_vf b) {
    return _mm_castsi128_ps(_mm_min_epi32(_mm_castps_si128(a), _mm_castps_si128(b)));
}

KB_INLINE kb_vm kb_bits_lt(kb_vf a, kb_vf b) {
    return _mm_castsi128_ps(_mm_cmpgt_epi32(_mm_castps_si128(b), _mm_castps_si128(a)));
}

KB_INLINE kb_vf kb_bits_shift_left(kb_vf v, int places) {
    return _mm_castsi128_ps(_mm_slli_epi32(_mm_castps_si128(v), places));
}

KB_INLINE kb_vf kb_bits_shift_right(kb_vf v, int places) {
    return _mm_castsi128_ps(_mm_srli_epi32(_mm_castps_si128(v), places));
}

KB_INLINE void kb_simd_leave(void) {
}

#endif
