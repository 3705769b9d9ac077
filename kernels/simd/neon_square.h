/* The 128-bit transposition that the NEON and SVE headers share: every SVE machine has NEON. */
#ifndef KB_SIMD_NEON_SQUARE_H
#define KB_SIMD_NEON_SQUARE_H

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

#endif
