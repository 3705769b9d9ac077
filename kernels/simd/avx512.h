/* AVX-512 F, BW, DQ and VL. simd.h describes the names. */
#ifndef KB_SIMD_AVX512_H
#define KB_SIMD_AVX512_H

#include "ymm.h"

KB_INLINE __mmask16 kb_first_lanes(int64_t count) {
    return (__mmask16)((1U << count) - 1);
}

typedef __m512 kb_vf;
typedef __mmask16 kb_vm;
#define KB_VF_REGISTERS 32

KB_INLINE int64_t kb_vf_lanes(void) {
    return 16;
}

KB_INLINE kb_vf kb_vf_set(float value) {
    return _mm512_set1_ps(value);
}

KB_INLINE kb_vf kb_vf_load(const float *from) {
    return _mm512_loadu_ps(from);
}

KB_INLINE void kb_vf_store(float *to, kb_vf v) {
    _mm512_storeu_ps(to, v);
}

KB_INLINE kb_vf kb_vf_add(kb_vf a, kb_vf b) {
    return _mm512_add_ps(a, b);
}

KB_INLINE kb_vf kb_vf_mul(kb_vf a, kb_vf b) {
    return _mm512_mul_ps(a, b);
}

KB_INLINE kb_vf kb_vf_fma(kb_vf a, kb_vf b, kb_vf c) {
    return _mm512_fmadd_ps(a, b, c);
}

KB_INLINE kb_vf kb_vf_sub(kb_vf a, kb_vf b) {
    return _mm512_sub_ps(a, b);
}

KB_INLINE kb_vf kb_vf_div(kb_vf a, kb_vf b) {
    return _mm512_div_ps(a, b);
}

KB_INLINE kb_vf kb_vf_min(kb_vf a, kb_vf b) {
    return _mm512_min_ps(a, b);
}

KB_INLINE kb_vf kb_vf_max(kb_vf a, kb_vf b) {
    return _mm512_max_ps(a, b);
}

KB_INLINE kb_vf kb_vf_abs(kb_vf v) {
    return _mm512_abs_ps(v);
}

KB_INLINE kb_vm kb_vf_lt(kb_vf a, kb_vf b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}

KB_INLINE kb_vm kb_vf_le(kb_vf a, kb_vf b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

KB_INLINE kb_vm kb_vf_eq(kb_vf a, kb_vf b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
}

KB_INLINE kb_vf kb_vf_select(kb_vm mask, kb_vf yes, kb_vf no) {
    return _mm512_mask_blend_ps(mask, no, yes);
}

KB_INLINE kb_vf kb_vf_load_first(const float *from, int64_t count) {
    return _mm512_maskz_loadu_ps(kb_first_lanes(count), from);
}

KB_INLINE void kb_vf_store_first(float *to, kb_vf v, int64_t count) {
    _mm512_mask_storeu_ps(to, kb_first_lanes(count), v);
}

KB_INLINE float kb_vf_sum(kb_vf v) {
    return _mm512_reduce_add_ps(v);
}

KB_INLINE kb_vf kb_vf_keep(kb_vm mask, kb_vf v) {
    return _mm512_maskz_mov_ps(mask, v);
}

KB_INLINE kb_vm kb_vm_first(int64_t count) {
    return kb_first_lanes(count);
}

KB_INLINE float kb_vf_largest(kb_vf v) {
    return _mm512_reduce_max_ps(v);
}

KB_INLINE kb_vf kb_bits_add(kb_vf a, kb_vf b) {
    return _mm512_castsi512_ps(_mm512_add_epi32(_mm512_castps_si512(a), _mm512_castps_si512(b)));
}

KB_INLINE kb_vf kb_bits_sub(kb_vf a, kb_vf b) {
    return _mm512_castsi512_ps(_mm512_sub_epi32(_mm512_castps_si512(a), _mm512_castps_si512(b)));
}

KB_INLINE kb_vf kb_bits_min(kb_vf a, kb_vf b) {
    return _mm512_castsi512_ps(_mm512_min_epi32(_mm512_castps_si512(a), _mm512_castps_si512(b)));
}

KB_INLINE kb_vm kb_bits_lt(kb_vf a, kb_vf b) {
    return _mm512_cmplt_epi32_mask(_mm512_castps_si512(a), _mm512_castps_si512(b));
}

KB_INLINE kb_vf kb_bits_shift_left(kb_vf v, int places) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(v), (uint8_t)places));
}

KB_INLINE kb_vf kb_bits_shift_right(kb_vf v, int places) {
    return _mm512_castsi512_ps(_mm512_srli_epi32(_mm512_castps_si512(v), (uint8_t)places));
}

KB_INLINE void kb_simd_leave(void) {
    _mm256_zeroupper();
}

#endif
