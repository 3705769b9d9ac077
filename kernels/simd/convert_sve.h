/* Conversions for SVE. A narrow element sits at the low end of its lane. convert.h describes the names. */
#ifndef KB_SIMD_CONVERT_SVE_H
#define KB_SIMD_CONVERT_SVE_H

#include "convert_one.h"

/* The compilers don't always see that a count of svcntw() selects every lane. */
KB_INLINE svbool_t kb_convert_lanes(int64_t count) {
    const bool whole = count == kb_vf_lanes();
    return __builtin_constant_p(whole) && whole ? svptrue_b32() : svwhilelt_b32_s64(0, count);
}

KB_INLINE kb_vf kb_convert_load(kb_dtype type, const void *from, int64_t count) {
    const svbool_t all = svptrue_b32(), first = kb_convert_lanes(count);
    switch (type) {
    case KB_U8:
        return svcvt_f32_s32_x(all, svld1ub_s32(first, (const uint8_t *)from));
    case KB_S8:
        return svcvt_f32_s32_x(all, svld1sb_s32(first, (const int8_t *)from));
    case KB_S16:
        return svcvt_f32_s32_x(all, svld1sh_s32(first, (const int16_t *)from));
    case KB_S32:
        return svcvt_f32_s32_x(all, svld1_s32(first, (const int32_t *)from));
    case KB_F16:
        return svcvt_f32_f16_x(all, svreinterpret_f16_u32(svld1uh_u32(first, (const uint16_t *)from)));
    default:
        return svreinterpret_f32_u32(svlsl_n_u32_x(all, svld1uh_u32(first, (const uint16_t *)from), 16));
    }
}

KB_INLINE svuint32_t kb_round_to_bf16(kb_vf v) {
    const svbool_t all = svptrue_b32();
    const svuint32_t bits = svreinterpret_u32_f32(v);
    const svuint32_t odd = svand_n_u32_x(all, svlsr_n_u32_x(all, bits, 16), 1);
    const svuint32_t rounded = svadd_u32_x(all, svadd_n_u32_x(all, bits, KB_BF16_UNDER_HALF), odd);
    const svuint32_t quiet = svorr_n_u32_x(all, bits, KB_F32_QUIET);
    return svlsr_n_u32_x(all, svsel_u32(svcmpuo_f32(all, v, v), quiet, rounded), 16);
}

KB_INLINE svint32_t kb_round_to_whole(kb_dtype type, kb_vf v) {
    const svbool_t all = svptrue_b32();
    const svint32_t wide = svcvt_s32_f32_x(all, svrintn_f32_x(all, v));
    if (type == KB_S32) {
        return wide;
    }
    return svmin_n_s32_x(all, svmax_n_s32_x(all, wide, kb_narrow_least(type)), kb_narrow_most(type));
}

KB_INLINE void kb_convert_store(kb_dtype type, void *to, kb_vf v, int64_t count) {
    const svbool_t first = kb_convert_lanes(count);
    switch (type) {
    case KB_F16:
        svst1h_u32(first, (uint16_t *)to, svreinterpret_u32_f16(svcvt_f16_f32_x(svptrue_b32(), v)));
        break;
    case KB_BF16:
        svst1h_u32(first, (uint16_t *)to, kb_round_to_bf16(v));
        break;
    case KB_S32:
        svst1_s32(first, (int32_t *)to, kb_round_to_whole(type, v));
        break;
    case KB_S16:
        svst1h_s32(first, (int16_t *)to, kb_round_to_whole(type, v));
        break;
    default:
        svst1b_s32(first, (int8_t *)to, kb_round_to_whole(type, v));
    }
}

#endif
