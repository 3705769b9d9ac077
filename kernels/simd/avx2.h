/* AVX2 with FMA and F16C. simd.h describes the names. */
#ifndef KB_SIMD_AVX2_H
#define KB_SIMD_AVX2_H

#define KB_SIMD_AVX2
#include "avx.h"

/* `count` elements of 1 or 2 bytes. */
KB_INLINE __m128i kb_load_narrow(const void *from, int64_t count, int64_t size) {
    if (count == 8) {
        return size == 1 ? _mm_loadu_si64(from) : _mm_loadu_si128((const __m128i *)from);
    }
    if (size == 1 || count <= 4) {
        return _mm_cvtsi64_si128((int64_t)kb_load_bytes(from, count * size));
    }
    const uint64_t high = kb_load_bytes((const char *)from + 8, count * size - 8);
    return _mm_insert_epi64(_mm_loadu_si64(from), (int64_t)high, 1);
}

KB_INLINE void kb_store_narrow(void *to, __m128i v, int64_t count, int64_t size) {
    if (count == 8 && size == 1) {
        _mm_storeu_si64(to, v);
    } else if (count == 8) {
        _mm_storeu_si128((__m128i *)to, v);
    } else if (size == 1 || count <= 4) {
        kb_store_bytes(to, (uint64_t)_mm_cvtsi128_si64(v), count * size);
    } else {
        _mm_storeu_si64(to, v);
        kb_store_bytes((char *)to + 8, (uint64_t)_mm_extract_epi64(v, 1), count * size - 8);
    }
}

KB_INLINE kb_vf kb_convert_load(kb_dtype type, const void *from, int64_t count) {
    if (type == KB_S32) {
        const kb_vf bits =
            count == 8 ? kb_vf_load((const float *)from) : kb_vf_load_first((const float *)from, count);
        return _mm256_cvtepi32_ps(_mm256_castps_si256(bits));
    }
    const __m128i narrow = kb_load_narrow(from, count, kb_type_bytes(type));
    switch (type) {
    case KB_U8:
        return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(narrow));
    case KB_S8:
        return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(narrow));
    case KB_S16:
        return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(narrow));
    case KB_F16:
        return _mm256_cvtph_ps(narrow);
    default:
        return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(narrow), 16));
    }
}

KB_INLINE __m128i kb_round_to_bf16(kb_vf v) {
    const __m256i bits = _mm256_castps_si256(v);
    const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    const __m256i rounded =
        _mm256_add_epi32(_mm256_add_epi32(bits, _mm256_set1_epi32(KB_BF16_UNDER_HALF)), odd);
    /* All ones is a NaN. */
    const __m256i nan = _mm256_castps_si256(_mm256_cmp_ps(v, v, _CMP_UNORD_Q));
    const __m256i halves = _mm256_srli_epi32(_mm256_or_si256(rounded, nan), 16);
    return _mm_packus_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
}

/* The conversion gives INT32_MIN for whatever is out of range, so only the upper end needs help. */
KB_INLINE __m128i kb_round_to_narrow(kb_dtype type, kb_vf v) {
    const __m256i wide = _mm256_cvtps_epi32(_mm256_min_ps(v, _mm256_set1_ps(INT16_MAX)));
    const __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128(wide), _mm256_extracti128_si256(wide, 1));
    if (type == KB_S16) {
        return halves;
    }
    return type == KB_S8 ? _mm_packs_epi16(halves, halves) : _mm_packus_epi16(halves, halves);
}

KB_INLINE void kb_convert_store(kb_dtype type, void *to, kb_vf v, int64_t count) {
    if (type == KB_S32) {
        const kb_vf too_big = _mm256_cmp_ps(v, _mm256_set1_ps(0x1p31F), _CMP_GE_OQ);
        const kb_vf bits = _mm256_xor_ps(_mm256_castsi256_ps(_mm256_cvtps_epi32(v)), too_big);
        if (count == 8) {
            kb_vf_store((float *)to, bits);
        } else {
            kb_vf_store_first((float *)to, bits, count);
        }
    } else if (type == KB_F16) {
        kb_store_narrow(to, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT), count, 2);
    } else if (type == KB_BF16) {
        kb_store_narrow(to, kb_round_to_bf16(v), count, 2);
    } else {
        kb_store_narrow(to, kb_round_to_narrow(type, v), count, kb_type_bytes(type));
    }
}

#endif
