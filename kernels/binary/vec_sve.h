/* SVE, at any vector length. vec.h describes the names. */
#ifndef KB_BINARY_VEC_SVE_H
#define KB_BINARY_VEC_SVE_H

#include <arm_sve.h>

typedef svuint8_t vec;
typedef svbool_t mask; /* a bit a byte; a lane's truth is that of its first byte */
#define VEC_HAS_F16
/* Arm cores notice a stream of whole-line stores by themselves. */
#define VEC_STREAM_BYTES 0

#define ALL svptrue_b8()

KB_INLINE int64_t vec_bytes(void) {
    return (int64_t)svcntb();
}

KB_INLINE vec vec_load(const char *from) {
    return svld1_u8(ALL, (const uint8_t *)from);
}

KB_INLINE void vec_store(char *to, vec v, bool stream) {
    (void)stream;
    svst1_u8(ALL, (uint8_t *)to, v);
}

KB_INLINE vec vec_set16(uint16_t bits) {
    return svreinterpret_u8(svdup_n_u16(bits));
}

KB_INLINE vec vec_splat(int size, const char *from) {
    const int64_t bits = bits_at(size, from);
    return size == 1   ? svdup_n_u8((uint8_t)bits)
           : size == 2 ? vec_set16((uint16_t)bits)
           : size == 4 ? svreinterpret_u8(svdup_n_u32((uint32_t)bits))
           : size == 8 ? svreinterpret_u8(svdup_n_s64(bits))
                       : svld1rq_u8(ALL, (const uint8_t *)from);
}

KB_INLINE vec vec_lookup(const char *table, vec order) {
    return svtbl_u8(vec_splat(16, table), order);
}

KB_INLINE vec vec_and(vec a, vec b) {
    return svand_u8_x(ALL, a, b);
}

KB_INLINE vec vec_or(vec a, vec b) {
    return svorr_u8_x(ALL, a, b);
}

KB_INLINE vec vec_xor(vec a, vec b) {
    return sveor_u8_x(ALL, a, b);
}

KB_INLINE vec vec_select16(mask m, vec yes, vec no) {
    return svreinterpret_u8(svsel_u16(m, svreinterpret_u16(yes), svreinterpret_u16(no)));
}

KB_INLINE vec vec_with_sign16(vec size, vec x) {
    const svint16_t lanes = svreinterpret_s16(size);
    return svreinterpret_u8(svneg_s16_m(lanes, svcmplt_n_s16(ALL, svreinterpret_s16(x), 0), lanes));
}

KB_INLINE mask mask_unless(mask m, mask other) {
    return svbic_b_z(ALL, m, other);
}

/* Returns ACTION(cast), with the cast that gives a vector its lanes. */
#define RETURN_FOR_TYPE(ACTION)           \
    switch (type) {                       \
    case KB_U8:                           \
        return ACTION(svreinterpret_u8);  \
    case KB_S8:                           \
        return ACTION(svreinterpret_s8);  \
    case VEC_U16:                         \
        return ACTION(svreinterpret_u16); \
    case KB_S16:                          \
        return ACTION(svreinterpret_s16); \
    case KB_S32:                          \
        return ACTION(svreinterpret_s32); \
    case KB_S64:                          \
        return ACTION(svreinterpret_s64); \
    case KB_F16:                          \
        return ACTION(svreinterpret_f16); \
    case KB_F32:                          \
        return ACTION(svreinterpret_f32); \
    default:                              \
        return ACTION(svreinterpret_f64); \
    }

#define TEST_AS(cast)                                  \
    (op == KB_OP_EQ   ? svcmpeq(ALL, cast(a), cast(b)) \
     : op == KB_OP_LT ? svcmplt(ALL, cast(a), cast(b)) \
                      : svcmple(ALL, cast(a), cast(b)))

KB_INLINE mask vec_test(kb_dtype type, kb_binary_op op, vec a, vec b) {
    RETURN_FOR_TYPE(TEST_AS);
}

/* FMAX and FMIN pass NaN on. */
#define PICK_AS(cast) svreinterpret_u8(most ? svmax_x(ALL, cast(a), cast(b)) : svmin_x(ALL, cast(a), cast(b)))

KB_INLINE vec vec_pick(kb_dtype type, bool most, vec a, vec b) {
    RETURN_FOR_TYPE(PICK_AS);
}

/* Every other bit, which halves lanes of any size. */
KB_INLINE mask mask_join2(mask m0, mask m1) {
    return svuzp1_b8(m0, m1);
}

KB_INLINE mask mask_join4(int size, mask m0, mask m1, mask m2, mask m3) {
    const mask joined = mask_join2(mask_join2(m0, m1), mask_join2(m2, m3));
    return size == 8 ? mask_join2(joined, joined) : joined;
}

KB_INLINE mask mask_pairs(mask m) {
    return svand_b_z(ALL, svuzp1_b8(m, m), svuzp2_b8(m, m));
}

KB_INLINE void mask_store(char *to, mask m, int part, vec yes, vec no, bool stream) {
    (void)stream;
    svst1_u8(part == 1 ? ALL : svwhilelt_b8_s64(0, vec_bytes() / part), (uint8_t *)to, svsel_u8(m, yes, no));
}

#endif
