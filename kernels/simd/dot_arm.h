/* The integer steps of NEON, its extensions and SVE. dot.h describes the names. B always stays in bytes. */
#ifndef KB_SIMD_DOT_ARM_H
#define KB_SIMD_DOT_ARM_H

#define KB_DOT_B_TYPE KB_S8
typedef int8_t kb_dot_b;

#ifdef KB_ISA_neon
#define KB_DOT_A_TYPE KB_S16
typedef int16_t kb_dot_a;
#else
#define KB_DOT_A_TYPE KB_S8
typedef int8_t kb_dot_a;
#endif

#if defined(KB_ISA_sve)
#define KB_DOT_GROUP 4
typedef svint8_t kb_dot_va, kb_dot_vb;

KB_INLINE kb_dot_va kb_dot_load_a(const kb_dot_a *from) {
    return svreinterpret_s8_s32(svdup_n_s32(kb_dot_word(from)));
}

KB_INLINE kb_dot_vb kb_dot_load_b(const kb_dot_b *from) {
    return svld1_s8(svptrue_b8(), from);
}

KB_INLINE kb_vsum kb_dot_step(kb_vsum sum, kb_dot_va a, kb_dot_vb b) {
    return svdot_s32(sum, a, b);
}

#elif defined(KB_ISA_neon)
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

#endif
