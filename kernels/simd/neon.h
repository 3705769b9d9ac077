/* AArch64 NEON, and the steps of its extensions. simd.h describes the names. */
#ifndef KB_SIMD_NEON_H
#define KB_SIMD_NEON_H

#define KB_SIMD_NEON
#include "arm.h"

typedef float32x4_t kb_vf;
typedef uint32x4_t kb_vm;
#define KB_VF_REGISTERS 32
#define KB_TILE_WIDTH 16
#define KB_L2_BYTES (256 << 10)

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

KB_INLINE kb_vf kb_convert_load(kb_dtype type, const void *from, int64_t count) {
    if (type == KB_S32) {
        if (count == 4) {
            return vcvtq_f32_s32(vld1q_s32((const int32_t *)from));
        }
        const uint64_t low = kb_load_bytes(from, count == 1 ? 4 : 8);
        const uint64_t high = count == 3 ? kb_load_bytes((const char *)from + 8, 4) : 0;
        return vcvtq_f32_s32(vcombine_s32(vcreate_s32(low), vcreate_s32(high)));
    }
    const int64_t bytes = count * kb_type_bytes(type);
    const uint8x8_t narrow =
        bytes == 8 ? vld1_u8((const uint8_t *)from) : vcreate_u8(kb_load_bytes(from, bytes));
    switch (type) {
    case KB_U8:
        return vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(narrow))));
    case KB_S8:
        return vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u8(narrow)))));
    case KB_S16:
        return vcvtq_f32_s32(vmovl_s16(vreinterpret_s16_u8(narrow)));
    case KB_F16:
        return vcvt_f32_f16(vreinterpret_f16_u8(narrow));
    default:
        return vreinterpretq_f32_u32(vshll_n_u16(vreinterpret_u16_u8(narrow), 16));
    }
}

KB_INLINE uint8x8_t kb_round_to_narrow(kb_dtype type, kb_vf v) {
    if (type == KB_F16) {
        return vreinterpret_u8_f16(vcvt_f16_f32(v));
    }
    if (type == KB_BF16) {
        const uint32x4_t bits = vreinterpretq_u32_f32(v);
        const uint32x4_t odd = vandq_u32(vshrq_n_u32(bits, 16), vdupq_n_u32(1));
        const uint32x4_t rounded = vaddq_u32(vaddq_u32(bits, vdupq_n_u32(KB_BF16_UNDER_HALF)), odd);
        /* All ones is a NaN. */
        return vreinterpret_u8_u16(vshrn_n_u32(vornq_u32(rounded, vceqq_f32(v, v)), 16));
    }
    const int16x4_t halves = vqmovn_s32(vcvtnq_s32_f32(v));
    if (type == KB_S16) {
        return vreinterpret_u8_s16(halves);
    }
    const int16x8_t twice = vcombine_s16(halves, halves);
    return type == KB_S8 ? vreinterpret_u8_s8(vqmovn_s16(twice)) : vqmovun_s16(twice);
}

KB_INLINE void kb_convert_store(kb_dtype type, void *to, kb_vf v, int64_t count) {
    const int64_t bytes = count * kb_type_bytes(type);
    if (bytes == 16) {
        vst1q_s32((int32_t *)to, vcvtnq_s32_f32(v));
    } else if (type == KB_S32) {
        const uint64x2_t words = vreinterpretq_u64_s32(vcvtnq_s32_f32(v));
        kb_store_bytes(to, vgetq_lane_u64(words, 0), count == 1 ? 4 : 8);
        if (count == 3) {
            kb_store_bytes((char *)to + 8, vgetq_lane_u64(words, 1), 4);
        }
    } else if (bytes == 8) {
        vst1_u8((uint8_t *)to, kb_round_to_narrow(type, v));
    } else {
        kb_store_bytes(to, vget_lane_u64(vreinterpret_u64_u8(kb_round_to_narrow(type, v)), 0), bytes);
    }
}

#ifdef KB_DOT_INTEGERS
typedef uint32_t kb_vsum __attribute__((vector_size(sizeof(kb_vf))));
#define KB_DOT_B_TYPE KB_S8
typedef int8_t kb_dot_b;

#if !defined(KB_ISA_neon_dot) && !defined(KB_ISA_neon_i8mm)
#define KB_DOT_A_TYPE KB_S16
typedef int16_t kb_dot_a;
#define KB_DOT_GROUP 1
typedef int16x4_t kb_dot_va, kb_dot_vb;

KB_INLINE kb_dot_va kb_dot_load_a(const kb_dot_a *from) {
    return vld1_dup_s16(from);
}

KB_INLINE kb_dot_vb kb_dot_load_b(const kb_dot_b *from) {
    return vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(kb_dot_word(from)))));
}

KB_INLINE kb_vsum kb_dot_step(kb_vsum sum, kb_dot_va a, kb_dot_vb b) {
    __asm__("smlal %0.4s, %1.4h, %2.4h" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
}

#else
#define KB_DOT_A_TYPE KB_S8
typedef int8_t kb_dot_a;
typedef int8x16_t kb_dot_va, kb_dot_vb;

KB_INLINE kb_dot_vb kb_dot_load_b(const kb_dot_b *from) {
    return vld1q_s8(from);
}

/* Assembly, or gcc would copy each sum to cast it. */
#ifdef KB_ISA_neon_i8mm
/* A step takes two rows and two columns, and its four sums are a 2 x 2 matrix. */
#define KB_DOT_GROUP 8
#define KB_DOT_PAIRS_ROWS

KB_INLINE kb_vsum kb_dot_step(kb_vsum sum, kb_dot_va a, kb_dot_vb b) {
    __asm__("smmla %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
}
#else
#define KB_DOT_GROUP 4

KB_INLINE kb_dot_va kb_dot_load_a(const kb_dot_a *from) {
    return vreinterpretq_s8_s32(vdupq_n_s32(kb_dot_word(from)));
}

KB_INLINE kb_vsum kb_dot_step(kb_vsum sum, kb_dot_va a, kb_dot_vb b) {
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
}
#endif
#endif

#elif defined(KB_DOT_bf16) && defined(KB_ISA_neon_bf16)
#define KB_DOT_GROUP 2
typedef bfloat16x8_t kb_dot_va, kb_dot_vb;

KB_INLINE kb_dot_va kb_dot_load_a(const uint16_t *from) {
    return vreinterpretq_bf16_s32(vdupq_n_s32(kb_dot_word(from)));
}

KB_INLINE kb_dot_vb kb_dot_load_b(const uint16_t *from) {
    return vreinterpretq_bf16_u16(vld1q_u16(from));
}

KB_INLINE kb_vf kb_dot_step(kb_vf sum, kb_dot_va a, kb_dot_vb b) {
    return vbfdotq_f32(sum, a, b);
}
#endif

#endif
