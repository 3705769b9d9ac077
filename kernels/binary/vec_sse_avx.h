/* SSE4.2, and AVX, whose integer operations are still 128 bits wide. vec.h describes the names. */
#ifndef KB_BINARY_VEC_SSE_AVX_H
#define KB_BINARY_VEC_SSE_AVX_H

#include <immintrin.h>

#define VEC_STREAM_BYTES ((int)sizeof(vec))

KB_INLINE __m128 narrow(__m128 m0, __m128 m1, __m128 m2, __m128 m3) {
    return _mm_castsi128_ps(_mm_packs_epi16(_mm_packs_epi32(_mm_castps_si128(m0), _mm_castps_si128(m1)),
                                            _mm_packs_epi32(_mm_castps_si128(m2), _mm_castps_si128(m3))));
}

KB_INLINE __m128 look_up(const char *table, __m128 order) {
    return _mm_castsi128_ps(_mm_shuffle_epi8(_mm_loadu_si128((const void *)table), _mm_castps_si128(order)));
}

#ifndef KB_SIMD_SSE42
typedef __m256 vec, mask;
#define WIDE(name) _mm256_##name

KB_INLINE mask vec_test(kb_dtype type, kb_binary_op op, vec a, vec b) {
    (void)type;
    return op == KB_OP_EQ   ? _mm256_cmp_ps(a, b, _CMP_EQ_OQ)
           : op == KB_OP_LT ? _mm256_cmp_ps(a, b, _CMP_LT_OQ)
                            : _mm256_cmp_ps(a, b, _CMP_LE_OQ);
}

KB_INLINE mask is_nan(vec a) {
    return _mm256_cmp_ps(a, a, _CMP_UNORD_Q);
}

KB_INLINE __m128 narrow_two(mask m0, mask m1) {
    return narrow(_mm256_castps256_ps128(m0), _mm256_extractf128_ps(m0, 1), _mm256_castps256_ps128(m1),
                  _mm256_extractf128_ps(m1, 1));
}

KB_INLINE mask mask_join4(int size, mask m0, mask m1, mask m2, mask m3) {
    (void)size;
    return _mm256_set_m128(narrow_two(m2, m3), narrow_two(m0, m1));
}

KB_INLINE vec vec_lookup(const char *table, vec order) {
    return _mm256_set_m128(look_up(table, _mm256_extractf128_ps(order, 1)),
                           look_up(table, _mm256_castps256_ps128(order)));
}
#else
typedef __m128 vec, mask;
#define WIDE(name) _mm_##name

KB_INLINE mask vec_test(kb_dtype type, kb_binary_op op, vec a, vec b) {
    (void)type;
    return op == KB_OP_EQ ? _mm_cmpeq_ps(a, b) : op == KB_OP_LT ? _mm_cmplt_ps(a, b) : _mm_cmple_ps(a, b);
}

KB_INLINE mask is_nan(vec a) {
    return _mm_cmpunord_ps(a, a);
}

KB_INLINE mask mask_join4(int size, mask m0, mask m1, mask m2, mask m3) {
    (void)size;
    return narrow(m0, m1, m2, m3);
}

KB_INLINE vec vec_lookup(const char *table, vec order) {
    return look_up(table, order);
}
#endif

KB_INLINE int64_t vec_bytes(void) {
    return sizeof(vec);
}

KB_INLINE vec vec_load(const char *from) {
    return WIDE(loadu_ps)((const void *)from);
}

KB_INLINE void vec_store(char *to, vec v, bool stream) {
    if (stream) {
        WIDE(stream_ps)((void *)to, v);
    } else {
        WIDE(storeu_ps)((void *)to, v);
    }
}

KB_INLINE vec vec_splat(int size, const char *from) {
    return (vec)(size == 1 ? WIDE(set1_epi8)(*from) : WIDE(set1_epi32)((int32_t)bits_at(4, from)));
}

/* The instructions give b if either is NaN, and a true mask is a NaN. */
KB_INLINE vec vec_pick(kb_dtype type, bool most, vec a, vec b) {
    (void)type;
    return WIDE(or_ps)(most ? WIDE(max_ps)(a, b) : WIDE(min_ps)(a, b), is_nan(a));
}

KB_INLINE void mask_store(char *to, mask m, int part, vec yes, vec no, bool stream) {
    (void)part;
    vec_store(to, WIDE(xor_ps)(WIDE(and_ps)(m, WIDE(xor_ps)(yes, no)), no), stream);
}

#endif
