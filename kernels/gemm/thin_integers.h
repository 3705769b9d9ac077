/* thin.h for bytes. All are loaded with their sign, and a mask then takes it off those that are KB_U8. */
#ifndef KB_GEMM_THIN_INTEGERS_H
#define KB_GEMM_THIN_INTEGERS_H

#include "chunks.h"

#define WIDE_TYPE KB_S16
typedef int8_t raw_element;
typedef int16_t wide_element;

KB_INLINE uint32_t lane_mask(kb_dtype type) {
    return type == KB_U8 ? 0xff : UINT32_MAX;
}

/* x86 multiplies each half of a lane, so the upper half is left 0. */
KB_INLINE uint32_t factor_of(kb_dtype type, const raw_element *from, uint32_t alpha) {
    (void)alpha;
    return (uint32_t)(int32_t)*from & lane_mask(type) & 0xffff;
}

#if defined(KB_ISA_scalar)
#define SPAN_GROUP 1
#define load_raw_span load_raw_lanes
#define add_spans kb_vsum_fma

KB_INLINE kb_vsum load_raw_lanes(kb_dtype type, const raw_element *from, int64_t lanes) {
    (void)lanes;
    return (uint32_t)(int32_t)*from & lane_mask(type);
}

KB_INLINE kb_vsum load_wide_span(const wide_element *from, int64_t lanes) {
    (void)lanes;
    return (uint32_t)(int32_t)*from;
}

KB_INLINE uint32_t add_lanes(kb_vsum v) {
    return v;
}

#elif defined(KB_ISA_sve)
#define SPAN_GROUP 1
#define load_raw_span load_raw_lanes
#define add_spans kb_vsum_fma

KB_INLINE svbool_t first_lanes(int64_t lanes) {
    return lanes == ALL_LANES ? svptrue_b32() : svwhilelt_b32_s64(0, lanes);
}

KB_INLINE kb_vsum load_raw_lanes(kb_dtype type, const raw_element *from, int64_t lanes) {
    return svand_n_s32_x(svptrue_b32(), svld1sb_s32(first_lanes(lanes), from), (int32_t)lane_mask(type));
}

KB_INLINE kb_vsum load_wide_span(const wide_element *from, int64_t lanes) {
    return svld1sh_s32(first_lanes(lanes), from);
}

KB_INLINE uint32_t add_lanes(kb_vsum v) {
    return (uint32_t)svaddv_s32(svptrue_b32(), v);
}

#else
#define SPAN_GROUP 2

/* One for each 32-bit lane, or for each half of one. */
KB_INLINE kb_vsum load_signed_bytes(int group, const raw_element *from, int64_t lanes) {
    const int64_t count = lanes == ALL_LANES ? group * kb_vf_lanes() : lanes;
#if defined(KB_ISA_avx512)
    const __m256i bytes = count == 32   ? _mm256_loadu_si256((const __m256i *)from)
                          : count == 16 ? _mm256_zextsi128_si256((__m128i)load_chunk(from))
                                        : _mm256_maskz_loadu_epi8((1U << count) - 1, from);
    return (kb_vsum)(group == 2 ? _mm512_cvtepi8_epi16(bytes)
                                : _mm512_cvtepi8_epi32(_mm256_castsi256_si128(bytes)));
#elif defined(KB_ISA_avx2)
    const __m128i bytes = (__m128i)load_chunk_first(from, count);
    return (kb_vsum)(group == 2 ? _mm256_cvtepi8_epi16(bytes) : _mm256_cvtepi8_epi32(bytes));
#else
    const int16x8_t halves = vmovl_s8(vget_low_s8((int8x16_t)load_chunk_first(from, count)));
    return group == 2 ? (kb_vsum)halves : (kb_vsum)vmovl_s16(vget_low_s16(halves));
#endif
}

KB_INLINE kb_vsum load_raw_lanes(kb_dtype type, const raw_element *from, int64_t lanes) {
    return load_signed_bytes(1, from, lanes) & lane_mask(type);
}

KB_INLINE kb_vsum load_raw_span(kb_dtype type, const raw_element *from, int64_t lanes) {
    return load_signed_bytes(2, from, lanes) & (lane_mask(type) | lane_mask(type) << 16);
}

/* What lies beyond `lanes` meets zeros. */
KB_INLINE kb_vsum load_wide_span(const wide_element *from, int64_t lanes) {
    (void)lanes;
    return kb_vsum_load(from);
}

KB_INLINE kb_vsum add_spans(kb_vsum a, kb_vsum b, kb_vsum sum) {
#ifdef KB_ISA_neon
    const int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    return (kb_vsum)vmlal_high_s16(vmlal_s16((int32x4_t)sum, vget_low_s16(x), vget_low_s16(y)), x, y);
#else
    return kb_dot_step(sum, (kb_dot_va)a, (kb_dot_vb)b);
#endif
}

KB_INLINE uint32_t add_lanes(kb_vsum v) {
    typedef uint32_t quad __attribute__((vector_size(16)));
    union {
        kb_vsum whole;
        quad quads[sizeof(kb_vsum) / sizeof(quad)]; // NOLINT(bugprone-sizeof-expression): alike on NEON
    } parts = {v};
    quad sum = parts.quads[0];
    KB_UNROLL
    for (size_t i = 1; i < sizeof parts / sizeof sum; i++) {
        sum += parts.quads[i];
    }
    return sum[0] + sum[1] + sum[2] + sum[3];
}
#endif

KB_INLINE kb_vsum add_scaled(uint32_t factor, kb_vsum v, kb_vsum sum) {
#if defined(KB_ISA_avx2) || defined(KB_ISA_avx512)
    return add_spans(kb_vsum_set(factor), v, sum);
#else
    return kb_vsum_fma(kb_vsum_set((uint32_t)(int16_t)factor), v, sum);
#endif
}

#endif
