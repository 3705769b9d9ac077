/* SVE, at any vector length. simd.h describes the names. */
#ifndef KB_SIMD_SVE_H
#define KB_SIMD_SVE_H

#include <arm_sve.h>

#include "neon_square.h"

typedef svfloat32_t kb_vf;
typedef svbool_t kb_vm;
#define KB_VF_REGISTERS 32

KB_INLINE int64_t kb_vf_lanes(void) {
    return (int64_t)svcntw();
}

KB_INLINE kb_vf kb_vf_set(float value) {
    return svdup_n_f32(value);
}

KB_INLINE kb_vf kb_vf_load(const float *from) {
    return svld1_f32(svptrue_b32(), from);
}

KB_INLINE void kb_vf_store(float *to, kb_vf v) {
    svst1_f32(svptrue_b32(), to, v);
}

KB_INLINE kb_vf kb_vf_add(kb_vf a, kb_vf b) {
    return svadd_f32_x(svptrue_b32(), a, b);
}

KB_INLINE kb_vf kb_vf_mul(kb_vf a, kb_vf b) {
    return svmul_f32_x(svptrue_b32(), a, b);
}

KB_INLINE kb_vf kb_vf_fma(kb_vf a, kb_vf b, kb_vf c) {
    return svmla_f32_x(svptrue_b32(), c, a, b);
}

KB_INLINE kb_vf kb_vf_sub(kb_vf a, kb_vf b) {
    return svsub_f32_x(svptrue_b32(), a, b);
}

KB_INLINE kb_vf kb_vf_div(kb_vf a, kb_vf b) {
    return svdiv_f32_x(svptrue_b32(), a, b);
}

KB_INLINE kb_vf kb_vf_min(kb_vf a, kb_vf b) {
    return svmin_f32_x(svptrue_b32(), a, b);
}

KB_INLINE kb_vf kb_vf_max(kb_vf a, kb_vf b) {
    return svmax_f32_x(svptrue_b32(), a, b);
}

KB_INLINE kb_vf kb_vf_abs(kb_vf v) {
    return svabs_f32_x(svptrue_b32(), v);
}

KB_INLINE kb_vm kb_vf_lt(kb_vf a, kb_vf b) {
    return svcmplt_f32(svptrue_b32(), a, b);
}

KB_INLINE kb_vm kb_vf_le(kb_vf a, kb_vf b) {
    return svcmple_f32(svptrue_b32(), a, b);
}

KB_INLINE kb_vm kb_vf_eq(kb_vf a, kb_vf b) {
    return svcmpeq_f32(svptrue_b32(), a, b);
}

KB_INLINE kb_vf kb_vf_select(kb_vm mask, kb_vf yes, kb_vf no) {
    return svsel_f32(mask, yes, no);
}

KB_INLINE kb_vf kb_vf_load_first(const float *from, int64_t count) {
    return svld1_f32(svwhilelt_b32_s64(0, count), from);
}

KB_INLINE void kb_vf_store_first(float *to, kb_vf v, int64_t count) {
    svst1_f32(svwhilelt_b32_s64(0, count), to, v);
}

KB_INLINE float kb_vf_sum(kb_vf v) {
    return svaddv_f32(svptrue_b32(), v);
}

KB_INLINE kb_vf kb_vf_keep(kb_vm mask, kb_vf v) {
    return svsel_f32(mask, v, svdup_n_f32(0));
}

KB_INLINE kb_vm kb_vm_first(int64_t count) {
    return svwhilelt_b32_s64(0, count);
}

KB_INLINE float kb_vf_largest(kb_vf v) {
    return svmaxv_f32(svptrue_b32(), v);
}

KB_INLINE kb_vf kb_bits_add(kb_vf a, kb_vf b) {
    return svreinterpret_f32_s32(
        svadd_s32_x(svptrue_b32(), svreinterpret_s32_f32(a), svreinterpret_s32_f32(b)));
}

KB_INLINE kb_vf kb_bits_sub(kb_vf a, kb_vf b) {
    return svreinterpret_f32_s32(
        svsub_s32_x(svptrue_b32(), svreinterpret_s32_f32(a), svreinterpret_s32_f32(b)));
}

KB_INLINE kb_vf kb_bits_min(kb_vf a, kb_vf b) {
    return svreinterpret_f32_s32(
        svmin_s32_x(svptrue_b32(), svreinterpret_s32_f32(a), svreinterpret_s32_f32(b)));
}

KB_INLINE kb_vm kb_bits_lt(kb_vf a, kb_vf b) {
    return svcmplt_s32(svptrue_b32(), svreinterpret_s32_f32(a), svreinterpret_s32_f32(b));
}

KB_INLINE kb_vf kb_bits_shift_left(kb_vf v, int places) {
    return svreinterpret_f32_u32(svlsl_n_u32_x(svptrue_b32(), svreinterpret_u32_f32(v), (uint32_t)places));
}

KB_INLINE kb_vf kb_bits_shift_right(kb_vf v, int places) {
    return svreinterpret_f32_u32(svlsr_n_u32_x(svptrue_b32(), svreinterpret_u32_f32(v), (uint32_t)places));
}

KB_INLINE void kb_simd_leave(void) {
}

#endif
