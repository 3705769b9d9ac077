/* The steps that sum in f32. dot.h describes the names. */
#ifndef KB_SIMD_DOT_FLOATS_H
#define KB_SIMD_DOT_FLOATS_H

typedef kb_vf kb_vsum;
typedef float kb_dot_sum;
#define kb_vsum_set kb_vf_set
#define kb_vsum_add kb_vf_add
#define kb_vsum_mul kb_vf_mul
#define kb_vsum_fma kb_vf_fma
#define kb_vsum_load kb_vf_load
#define kb_vsum_store kb_vf_store
#define kb_vsum_load_first kb_vf_load_first
#define kb_vsum_store_first kb_vf_store_first

KB_INLINE kb_vsum kb_dot_settle(kb_vsum sum) {
    return sum;
}

#ifdef KB_DOT_BF16
typedef uint16_t kb_dot_b;
#define KB_DOT_B_TYPE KB_BF16
#else
typedef float kb_dot_b;
#define KB_DOT_B_TYPE KB_F32
#endif

#if defined(KB_DOT_BF16) && defined(KB_ISA_avx512_bf16)
#define KB_DOT_GROUP 2
typedef __m512i kb_dot_va, kb_dot_vb;

KB_INLINE kb_dot_va kb_dot_load_a(const uint16_t *from) {
    return _mm512_set1_epi32(kb_dot_word(from));
}

KB_INLINE kb_dot_vb kb_dot_load_b(const uint16_t *from) {
    return _mm512_loadu_si512(from);
}

KB_INLINE kb_vsum kb_dot_step(kb_vsum sum, kb_dot_va a, kb_dot_vb b) {
    return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
}

#elif defined(KB_DOT_BF16) && defined(KB_ISA_neon_bf16)
#define KB_DOT_GROUP 2
typedef bfloat16x8_t kb_dot_va, kb_dot_vb;

KB_INLINE kb_dot_va kb_dot_load_a(const uint16_t *from) {
    return vreinterpretq_bf16_s32(vdupq_n_s32(kb_dot_word(from)));
}

KB_INLINE kb_dot_vb kb_dot_load_b(const uint16_t *from) {
    return vreinterpretq_bf16_u16(vld1q_u16(from));
}

KB_INLINE kb_vsum kb_dot_step(kb_vsum sum, kb_dot_va a, kb_dot_vb b) {
    return vbfdotq_f32(sum, a, b);
}

#else
#ifdef KB_DOT_BF16
#include "convert.h"
#endif
#define KB_DOT_GROUP 1
typedef kb_vf kb_dot_va, kb_dot_vb;

KB_INLINE kb_dot_va kb_dot_load_a(const float *from) {
    return kb_vf_set(*from);
}

KB_INLINE kb_dot_vb kb_dot_load_b(const kb_dot_b *from) {
#if defined(KB_DOT_BF16) && defined(KB_ISA_avx2)
    /* One shuffle, where extending and shifting are two instructions. A negative index gives 0. */
    const __m256i to_upper_halves = _mm256_setr_epi16(-1, 0x100, -1, 0x302, -1, 0x504, -1, 0x706, -1, 0x908,
                                                      -1, 0xb0a, -1, 0xd0c, -1, 0xf0e);
    const __m256i twice = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)from));
    return _mm256_castsi256_ps(_mm256_shuffle_epi8(twice, to_upper_halves));
#elif defined(KB_DOT_BF16)
    return kb_vf_load_as(KB_BF16, from);
#else
    return kb_vf_load(from);
#endif
}

KB_INLINE kb_vsum kb_dot_step(kb_vsum sum, kb_dot_va a, kb_dot_vb b) {
#if defined(KB_DOT_IN_PLACE) && defined(KB_ISA_avx2)
    __asm__("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
#else
    return kb_vf_fma(a, b, sum);
#endif
}
#endif

#if KB_DOT_GROUP == 1
typedef float kb_dot_a;
#define KB_DOT_A_TYPE KB_F32
#else
typedef uint16_t kb_dot_a;
#define KB_DOT_A_TYPE KB_BF16
#endif

#endif
