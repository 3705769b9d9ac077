/* Conversions for AVX-512. convert.h describes the names. */
#ifndef KB_SIMD_CONVERT_AVX512_H
#define KB_SIMD_CONVERT_AVX512_H

#include "convert_one.h"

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

#endif
