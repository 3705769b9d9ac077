/* AVX2. vec.h describes the names. */
#ifndef KB_BINARY_VEC_AVX2_H
#define KB_BINARY_VEC_AVX2_H

#include <immintrin.h>

typedef __m256i vec, mask;
#define VEC_STREAM_BYTES 32

KB_INLINE int64_t vec_bytes(void) {
    return sizeof(vec);
}

KB_INLINE vec vec_load(const char *from) {
    return _mm256_loadu_si256((const void *)from);
}

KB_INLINE void vec_store(char *to, vec v, bool stream) {
    if (stream) {
        _mm256_stream_si256((void *)to, v);
    } else {
        _mm256_storeu_si256((void *)to, v);
    }
}

KB_INLINE vec vec_set16(uint16_t bits) {
    return _mm256_set1_epi16((int16_t)bits);
}

KB_INLINE vec vec_splat(int size, const char *from) {
    const int64_t bits = bits_at(size, from);
    return size == 1   ? _mm256_set1_epi8((char)bits)
           : size == 2 ? vec_set16((uint16_t)bits)
           : size == 4 ? _mm256_set1_epi32((int32_t)bits)
           : size == 8 ? _mm256_set1_epi64x(bits)
                       : _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)from));
}

KB_INLINE vec vec_lookup(const char *table, vec order) {
    return _mm256_shuffle_epi8(vec_splat(16, table), order);
}

KB_INLINE vec vec_and(vec a, vec b) {
    return _mm256_and_si256(a, b);
}

KB_INLINE vec vec_or(vec a, vec b) {
    return _mm256_or_si256(a, b);
}

KB_INLINE vec vec_xor(vec a, vec b) {
    return _mm256_xor_si256(a, b);
}

KB_INLINE vec vec_select16(mask m, vec yes, vec no) {
    return _mm256_blendv_epi8(no, yes, m);
}

KB_INLINE vec vec_with_sign16(vec size, vec x) {
    return _mm256_sign_epi16(size, x);
}

KB_INLINE mask mask_unless(mask m, mask other) {
    return _mm256_andnot_si256(other, m);
}

#define FLOAT_TEST(compare, op, a, b)                     \
    (mask)((op) == KB_OP_EQ   ? compare(a, b, _CMP_EQ_OQ) \
           : (op) == KB_OP_LT ? compare(a, b, _CMP_LT_OQ) \
                              : compare(a, b, _CMP_LE_OQ))

/* Only signed integers can be ordered, so unsigned ones have their top bit flipped. */
KB_INLINE mask vec_test(kb_dtype type, kb_binary_op op, vec a, vec b) {
    const bool equal = op == KB_OP_EQ;
    if (!equal && (type == KB_U8 || type == VEC_U16)) {
        const vec top = vec_set16(type == KB_U8 ? 0x8080 : 0x8000);
        a = vec_xor(a, top), b = vec_xor(b, top);
    }
    switch (type) {
    case KB_U8:
    case KB_S8:
        return equal ? _mm256_cmpeq_epi8(a, b) : _mm256_cmpgt_epi8(b, a);
    case VEC_U16:
    case KB_S16:
        return equal ? _mm256_cmpeq_epi16(a, b) : _mm256_cmpgt_epi16(b, a);
    case KB_S32:
        return equal ? _mm256_cmpeq_epi32(a, b) : _mm256_cmpgt_epi32(b, a);
    case KB_S64:
        return equal ? _mm256_cmpeq_epi64(a, b) : _mm256_cmpgt_epi64(b, a);
    case KB_F32:
        return FLOAT_TEST(_mm256_cmp_ps, op, (__m256)a, (__m256)b);
    default:
        return FLOAT_TEST(_mm256_cmp_pd, op, (__m256d)a, (__m256d)b);
    }
}

/* The float instructions give b if either is NaN, and a true mask is a NaN. */
KB_INLINE vec vec_pick(kb_dtype type, bool most, vec a, vec b) {
    switch (type) {
    case KB_U8:
        return most ? _mm256_max_epu8(a, b) : _mm256_min_epu8(a, b);
    case KB_S8:
        return most ? _mm256_max_epi8(a, b) : _mm256_min_epi8(a, b);
    case VEC_U16:
        return most ? _mm256_max_epu16(a, b) : _mm256_min_epu16(a, b);
    case KB_S16:
        return most ? _mm256_max_epi16(a, b) : _mm256_min_epi16(a, b);
    case KB_S32:
        return most ? _mm256_max_epi32(a, b) : _mm256_min_epi32(a, b);
    case KB_S64:
        return _mm256_blendv_epi8(a, b, most ? _mm256_cmpgt_epi64(b, a) : _mm256_cmpgt_epi64(a, b));
    case KB_F32:
        return vec_or((vec)(most ? _mm256_max_ps((__m256)a, (__m256)b) : _mm256_min_ps((__m256)a, (__m256)b)),
                      (vec)_mm256_cmp_ps((__m256)a, (__m256)a, _CMP_UNORD_Q));
    default:
        return vec_or(
            (vec)(most ? _mm256_max_pd((__m256d)a, (__m256d)b) : _mm256_min_pd((__m256d)a, (__m256d)b)),
            (vec)_mm256_cmp_pd((__m256d)a, (__m256d)a, _CMP_UNORD_Q));
    }
}

/* Packing works within each 128-bit half, so a permutation follows it. */
KB_INLINE mask mask_join2(mask m0, mask m1) {
    return _mm256_permute4x64_epi64(_mm256_packs_epi16(m0, m1), _MM_SHUFFLE(3, 1, 2, 0));
}

KB_INLINE mask mask_join4(int size, mask m0, mask m1, mask m2, mask m3) {
    const mask packed = _mm256_packs_epi16(_mm256_packs_epi32(m0, m1), _mm256_packs_epi32(m2, m3));
    const mask joined = _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    return size == 8 ? mask_join2(joined, joined) : joined;
}

KB_INLINE mask mask_pairs(mask m) {
    const mask both = _mm256_cmpeq_epi16(m, vec_set16(UINT16_MAX));
    return mask_join2(both, both);
}

KB_INLINE void mask_store(char *to, mask m, int part, vec yes, vec no, bool stream) {
    const vec bytes = _mm256_blendv_epi8(no, yes, m);
    if (part == 1) {
        vec_store(to, bytes, stream);
    } else if (part == 4) {
        _mm_storeu_si64(to, _mm256_castsi256_si128(bytes));
    } else if (stream) {
        _mm_stream_si128((void *)to, _mm256_castsi256_si128(bytes));
    } else {
        _mm_storeu_si128((void *)to, _mm256_castsi256_si128(bytes));
    }
}

#endif
