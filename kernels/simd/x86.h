/* What the SSE, AVX and AVX-512 headers share. simd.h describes the names. */
#ifndef KB_SIMD_X86_H
#define KB_SIMD_X86_H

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

#ifdef KB_SIMD_SSE42
#define KB_SQUARE 4

KB_INLINE void kb_transpose_square(int side, const float *from, int64_t from_step, float *to,
                                   int64_t to_step) {
    (void)side;
    kb_xmm_transpose(from, from_step, to, to_step);
}
#else
#define KB_SQUARE 8

KB_INLINE void kb_transpose_square(int side, const float *from, int64_t from_step, float *to,
                                   int64_t to_step) {
    if (side == 4) {
        kb_xmm_transpose(from, from_step, to, to_step);
        return;
    }
    KB_UNROLL
    for (int half = 0; half < 8; half += 4) {
        /* Loading rows i and i + 4 into one register saves the shuffles that cross its halves. */
        __m256 rows[4];
        KB_UNROLL
        for (int i = 0; i < 4; i++) {
            rows[i] = _mm256_loadu2_m128(from + (i + 4) * from_step + half, from + i * from_step + half);
        }
        __m256 low01 = _mm256_unpacklo_ps(rows[0], rows[1]), high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
        __m256 low23 = _mm256_unpacklo_ps(rows[2], rows[3]), high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
        float *first = to + half * to_step;
        _mm256_storeu_ps(first, _mm256_shuffle_ps(low01, low23, _MM_SHUFFLE(1, 0, 1, 0)));
        _mm256_storeu_ps(first + to_step, _mm256_shuffle_ps(low01, low23, _MM_SHUFFLE(3, 2, 3, 2)));
        _mm256_storeu_ps(first + 2 * to_step, _mm256_shuffle_ps(high01, high23, _MM_SHUFFLE(1, 0, 1, 0)));
        _mm256_storeu_ps(first + 3 * to_step, _mm256_shuffle_ps(high01, high23, _MM_SHUFFLE(3, 2, 3, 2)));
    }
}
#endif

/* Alternates units of `unit` bytes from the low or the high halves of `a` and `b`. */
KB_INLINE kb_chunk kb_chunk_zip(int unit, bool high, kb_chunk a, kb_chunk b) {
    const __m128i x = (__m128i)a, y = (__m128i)b;
    switch (unit) {
    case 1:
        return (kb_chunk)(high ? _mm_unpackhi_epi8(x, y) : _mm_unpacklo_epi8(x, y));
    case 2:
        return (kb_chunk)(high ? _mm_unpackhi_epi16(x, y) : _mm_unpacklo_epi16(x, y));
    default:
        return (kb_chunk)(high ? _mm_unpackhi_epi32(x, y) : _mm_unpacklo_epi32(x, y));
    }
}

#ifdef KB_DOT_INTEGERS
/* The integer steps of AVX2, AVX-512 and their VNNI extensions. KB_X86 is the intrinsic of that name at the
 * ISA's width. */
#ifdef KB_SIMD_AVX512
#define KB_X86(name) _mm512_##name
typedef __m512i kb_dot_va, kb_dot_vb;
typedef __m256i kb_dot_half;
#else
#define KB_X86(name) _mm256_##name
typedef __m256i kb_dot_va, kb_dot_vb;
typedef __m128i kb_dot_half;
#endif

/* Not __m256i: its lanes are 64 bits, and gcc spills sums that it must cast at each step. */
typedef uint32_t kb_vsum __attribute__((vector_size(sizeof(kb_dot_va))));

#if defined(KB_ISA_avx_vnni) || defined(KB_ISA_avx512_vnni) || defined(KB_DOT_int7) || \
    defined(KB_DOT_int7_s16)
#define KB_DOT_GROUP 4
#define KB_DOT_A_TYPE KB_U8
typedef uint8_t kb_dot_a;
#else
#define KB_DOT_GROUP 2
#define KB_DOT_A_TYPE KB_S16
typedef int16_t kb_dot_a;
#endif

#if KB_DOT_GROUP == 2 && defined(KB_DOT_int8)
#define KB_DOT_B_TYPE KB_S16
typedef int16_t kb_dot_b;
#else
#define KB_DOT_B_TYPE KB_S8
typedef int8_t kb_dot_b;
#endif

KB_INLINE kb_dot_va kb_dot_load_a(const kb_dot_a *from) {
    return KB_X86(set1_epi32)(kb_dot_word(from));
}

KB_INLINE kb_dot_vb kb_dot_load_b(const kb_dot_b *from) {
    if (KB_DOT_GROUP * sizeof *from == sizeof(uint32_t)) {
        kb_vsum words;
        memcpy(&words, from, sizeof words);
        return (kb_dot_vb)words;
    }
    kb_dot_half bytes;
    memcpy(&bytes, from, sizeof bytes);
    return KB_X86(cvtepi8_epi16)(bytes);
}

KB_INLINE kb_vsum kb_dot_add_halves(kb_dot_va halves) {
    return (kb_vsum)KB_X86(madd_epi16)(halves, KB_X86(set1_epi16)(1));
}

/* The instruction that adds to the sum is assembly, or gcc would regroup the additions and spill. */
KB_INLINE kb_vsum kb_dot_step(kb_vsum sum, kb_dot_va a, kb_dot_vb b) {
#if defined(KB_ISA_avx_vnni)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#elif defined(KB_ISA_avx512_vnni)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(KB_DOT_int7_s16)
    __asm__("vpaddw %1, %0, %0" : "+v"(sum) : "v"(KB_X86(maddubs_epi16)(a, b)));
#elif defined(KB_DOT_int7)
    __asm__("vpaddd %1, %0, %0" : "+v"(sum) : "v"(kb_dot_add_halves(KB_X86(maddubs_epi16)(a, b))));
#else
    __asm__("vpaddd %1, %0, %0" : "+v"(sum) : "v"(KB_X86(madd_epi16)(a, b)));
#endif
    return sum;
}

#ifdef KB_DOT_int7_s16
#define KB_DOT_SETTLES

/* Each lane has held two 16-bit sums of the same column. */
KB_INLINE kb_vsum kb_dot_settle(kb_vsum sum) {
    return kb_dot_add_halves((kb_dot_va)sum);
}
#endif
#endif

#endif
