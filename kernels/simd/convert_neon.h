/* Conversions for NEON. convert.h describes the names. */
#ifndef KB_SIMD_CONVERT_NEON_H
#define KB_SIMD_CONVERT_NEON_H

#include "convert_bytes.h"
#include "convert_one.h"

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

#endif
