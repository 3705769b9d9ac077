/* AVX-512 F, BW, DQ and VL, and the step of its BF16. simd.h describes the names. */
#ifndef KB_SIMD_AVX512_H
#define KB_SIMD_AVX512_H

#define KB_SIMD_AVX512
#include "x86.h"

KB_INLINE __mmask16 kb_first_lanes(int64_t count) {
    return (__mmask16)((1U << count) - 1);
}

typedef __m512 kb_vf;
typedef __mmask16 kb_vm;
#define KB_VF_REGISTERS 32
#define KB_TILE_WIDTH 64
#define KB_L2_BYTES (512 << 10)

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

/* A load with no mask can merge with the instruction that uses it. */
KB_INLINE bool kb_surely_all_lanes(int64_t count) {
    return __builtin_constant_p(count) && count == 16;
}

KB_INLINE kb_vf kb_convert_load(kb_dtype type, const void *from, int64_t count) {
    const __mmask16 mask = kb_first_lanes(count);
    const bool whole = kb_surely_all_lanes(count);
    if (type == KB_S32) {
        return _mm512_cvtepi32_ps(whole ? _mm512_loadu_si512(from) : _mm512_maskz_loadu_epi32(mask, from));
    }
    if (kb_type_bytes(type) == 1) {
        const __m128i bytes =
            whole ? _mm_loadu_si128((const __m128i *)from) : _mm_maskz_loadu_epi8(mask, from);
        return _mm512_cvtepi32_ps(type == KB_U8 ? _mm512_cvtepu8_epi32(bytes) : _mm512_cvtepi8_epi32(bytes));
    }
    const __m256i halves =
        whole ? _mm256_loadu_si256((const __m256i *)from) : _mm256_maskz_loadu_epi16(mask, from);
    if (type == KB_S16) {
        return _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(halves));
    }
    return type == KB_F16 ? _mm512_cvtph_ps(halves)
                          : _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(halves), 16));
}

/* Not vcvtneps2bf16, which flushes denormals. */
KB_INLINE __m256i kb_round_to_bf16(kb_vf v) {
    const __m512i bits = _mm512_castps_si512(v);
    const __m512i odd = _mm512_and_si512(_mm512_srli_epi32(bits, 16), _mm512_set1_epi32(1));
    const __m512i rounded =
        _mm512_add_epi32(_mm512_add_epi32(bits, _mm512_set1_epi32(KB_BF16_UNDER_HALF)), odd);
    const __mmask16 nan = _mm512_cmp_ps_mask(v, v, _CMP_UNORD_Q);
    const __m512i kept = _mm512_mask_or_epi32(rounded, nan, bits, _mm512_set1_epi32(KB_F32_QUIET));
    return _mm512_cvtepi32_epi16(_mm512_srli_epi32(kept, 16));
}

KB_INLINE __m512i kb_round_to_whole(kb_dtype type, kb_vf v) {
    if (type == KB_S32) {
        /* The conversion gives INT32_MIN for whatever is out of range. */
        const __mmask16 too_big = _mm512_cmp_ps_mask(v, _mm512_set1_ps(0x1p31F), _CMP_GE_OQ);
        return _mm512_mask_mov_epi32(_mm512_cvtps_epi32(v), too_big, _mm512_set1_epi32(INT32_MAX));
    }
    const kb_vf above = _mm512_max_ps(v, _mm512_set1_ps((float)kb_narrow_least(type)));
    return _mm512_cvtps_epi32(_mm512_min_ps(above, _mm512_set1_ps((float)kb_narrow_most(type))));
}

KB_INLINE __m256i kb_round_to_halves(kb_dtype type, kb_vf v) {
    if (type == KB_F16) {
        return _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT);
    }
    return type == KB_BF16 ? kb_round_to_bf16(v) : _mm512_cvtepi32_epi16(kb_round_to_whole(type, v));
}

KB_INLINE void kb_convert_store(kb_dtype type, void *to, kb_vf v, int64_t count) {
    const __mmask16 mask = kb_first_lanes(count);
    if (type == KB_S32) {
        _mm512_mask_storeu_epi32(to, mask, kb_round_to_whole(type, v));
    } else if (kb_type_bytes(type) == 1) {
        _mm_mask_storeu_epi8(to, mask, _mm512_cvtepi32_epi8(kb_round_to_whole(type, v)));
    } else {
        _mm256_mask_storeu_epi16(to, mask, kb_round_to_halves(type, v));
    }
}

#if defined(KB_DOT_bf16) && defined(KB_ISA_avx512_bf16)
#define KB_DOT_GROUP 2
typedef __m512i kb_dot_va, kb_dot_vb;

KB_INLINE kb_dot_va kb_dot_load_a(const uint16_t *from) {
    return _mm512_set1_epi32(kb_dot_word(from));
}

KB_INLINE kb_dot_vb kb_dot_load_b(const uint16_t *from) {
    return _mm512_loadu_si512(from);
}

KB_INLINE kb_vf kb_dot_step(kb_vf sum, kb_dot_va a, kb_dot_vb b) {
    return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
}
#endif

#endif
