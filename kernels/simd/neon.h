/* AArch64 NEON. simd.h describes the names. */
#ifndef KB_SIMD_NEON_H
#define KB_SIMD_NEON_H

#include "neon_square.h"

typedef float32x4_t kb_vf;
typedef uint32x4_t kb_vm;
#define KB_VF_REGISTERS 32

KB_INLINE int64_t kb_vf_lanes(void) {
    return 4;
}

KB_INLINE kb_vf kb_vf_set(float value) {
    return vdupq_n_f32(value);
}

KB_INLINE kb_vf kb_vf_load(const float *from) {
    return vld1q_f32(from);
}

KB_INLINE void kb_vf_store(float *to, kb_vf v) {
    vst1q_f32(to, v);
}

KB_INLINE kb_vf kb_vf_add(kb_vf a, kb_vf b) {
    return vaddq_f32(a, b);
}

KB_INLINE kb_vf kb_vf_mul(kb_vf a, kb_vf b) {
    return vmulq_f32(a, b);
}

KB_INLINE kb_vf kb_vf_fma(kb_vf a, kb_vf b, kb_vf c) {
    return vfmaq_f32(c, a, b);
}

KB_INLINE kb_vf kb_vf_sub(kb_vf a, kb_vf b) {
    return vsubq_f32(a, b);
}

KB_INLINE kb_vf kb_vf_div(kb_vf a, kb_vf b) {
    return vdivq_f32(a, b);
}

KB_INLINE kb_vf kb_vf_min(kb_vf a, kb_vf b) {
    return vminq_f32(a, b);
}

KB_INLINE kb_vf kb_vf_max(kb_vf a, kb_vf b) {
    return vmaxq_f32(a, b);
}

KB_INLINE kb_vf kb_vf_abs(kb_vf v) {
    return vabsq_f32(v);
}

KB_INLINE kb_vm kb_vf_lt(kb_vf a, kb_vf b) {
    return vcltq_f32(a, b);
}

KB_INLINE kb_vm kb_vf_le(kb_vf a, kb_vf b) {
    return vcleq_f32(a, b);
}

KB_INLINE kb_vm kb_vf_eq(kb_vf a, kb_vf b) {
    return vceqq_f32(a, b);
}

KB_INLINE kb_vf kb_vf_select(kb_vm mask, kb_vf yes, kb_vf no) {
    return vbslq_f32(mask, yes, no);
}

KB_INLINE kb_vf kb_vf_load_first(const float *from, int64_t count) {
    if (count == 4) {
        return vld1q_f32(from);
    }
    float32x2_t zero = vdup_n_f32(0);
    float32x2_t low = count == 1 ? vld1_lane_f32(from, zero, 0) : vld1_f32(from);
    return vcombine_f32(low, count == 3 ? vld1_lane_f32(from + 2, zero, 0) : zero);
}

KB_INLINE void kb_vf_store_first(float *to, kb_vf v, int64_t count) {
    if (count == 4) {
        vst1q_f32(to, v);
    } else if (count == 1) {
        vst1q_lane_f32(to, v, 0);
    } else {
        vst1_f32(to, vget_low_f32(v));
        if (count == 3) {
            vst1q_lane_f32(to + 2, v, 2);
        }
    }
}

KB_INLINE float kb_vf_sum(kb_vf v) {
    return vaddvq_f32(v);
}

KB_INLINE kb_vf kb_vf_keep(kb_vm mask, kb_vf v) {
    return vreinterpretq_f32_u32(vandq_u32(mask, vreinterpretq_u32_f32(v)));
}

KB_INLINE kb_vm kb_vm_first(int64_t count) {
    return vcltq_u32((uint32x4_t){0, 1, 2, 3}, vdupq_n_u32((uint32_t)count));
}

KB_INLINE float kb_vf_largest(kb_vf v) {
    return vmaxvq_f32(v);
}

KB_INLINE kb_vf kb_bits_add(kb_vf a, kb_vf b) {
    return vreinterpretq_f32_u32(vaddq_u32(vreinterpretq_u32_f32(a), vreinterpretq_u32_f32(b)));
}

KB_INLINE kb_vf kb_bits_sub(kb_vf a, kb_vf b) {
    return vreinterpretq_f32_u32(vsubq_u32(vreinterpretq_u32_f32(a), vreinterpretq_u32_f32(b)));
}

KB_INLINE kb_vf kb_bits_min(kb_vf a, kb_vf b) {
    return vreinterpretq_f32_s32(vminq_s32(vreinterpretq_s32_f32(a), vreinterpretq_s32_f32(b)));
}

KB_INLINE kb_vm kb_bits_lt(kb_vf a, kb_vf b) {
    return vcltq_s32(vreinterpretq_s32_f32(a), vreinterpretq_s32_f32(b));
}

KB_INLINE kb_vf kb_bits_shift_left(kb_vf v, int places) {
    return vreinterpretq_f32_u32(vreinterpretq_u32_f32(v) << places);
}

KB_INLINE kb_vf kb_bits_shift_right(kb_vf v, int places) {
    return vreinterpretq_f32_u32(vreinterpretq_u32_f32(v) >> places);
}

KB_INLINE void kb_simd_leave(void) {
}

#endif
