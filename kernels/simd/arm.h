/* What the NEON and SVE headers share: every SVE machine has NEON. simd.h describes the names. */
#ifndef KB_SIMD_ARM_H
#define KB_SIMD_ARM_H

#include <arm_neon.h>

#define KB_SQUARE 4

KB_INLINE void kb_transpose_square(int side, const float *from, int64_t from_step, float *to,
                                   int64_t to_step) {
    (void)side;
    float32x4x2_t even = vzipq_f32(vld1q_f32(from), vld1q_f32(from + 2 * from_step));
    float32x4x2_t odd = vzipq_f32(vld1q_f32(from + from_step), vld1q_f32(from + 3 * from_step));
    vst1q_f32(to, vzip1q_f32(even.val[0], odd.val[0]));
    vst1q_f32(to + to_step, vzip2q_f32(even.val[0], odd.val[0]));
    vst1q_f32(to + 2 * to_step, vzip1q_f32(even.val[1], odd.val[1]));
    vst1q_f32(to + 3 * to_step, vzip2q_f32(even.val[1], odd.val[1]));
}

/* Alternates units of `unit` bytes from the low or the high halves of `a` and `b`. */
KB_INLINE kb_chunk kb_chunk_zip(int unit, bool high, kb_chunk a, kb_chunk b) {
    switch (unit) {
    case 1:
        return (kb_chunk)vzipq_s8((int8x16_t)a, (int8x16_t)b).val[high];
    case 2:
        return (kb_chunk)vzipq_s16((int16x8_t)a, (int16x8_t)b).val[high];
    case 4:
        return (kb_chunk)vzipq_s32((int32x4_t)a, (int32x4_t)b).val[high];
    default:
        return (kb_chunk)(high ? vzip2q_s64((int64x2_t)a, (int64x2_t)b)
                               : vzip1q_s64((int64x2_t)a, (int64x2_t)b));
    }
}

#endif
