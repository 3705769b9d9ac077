/* NEON. vec.h describes the names. */
#ifndef KB_BINARY_VEC_NEON_H
#define KB_BINARY_VEC_NEON_H

#include <arm_neon.h>

typedef uint8x16_t vec, mask;
/* Arm cores notice a stream of whole-line stores by themselves. */
#define VEC_STREAM_BYTES 0

KB_INLINE int64_t vec_bytes(void) {
    return sizeof(vec);
}

KB_INLINE vec vec_load(const char *from) {
    return vld1q_u8((const uint8_t *)from);
}

KB_INLINE void vec_store(char *to, vec v, bool stream) {
    (void)stream;
    vst1q_u8((uint8_t *)to, v);
}

KB_INLINE vec vec_set16(uint16_t bits) {
    return (vec)vdupq_n_u16(bits);
}

KB_INLINE vec vec_splat(int size, const char *from) {
    const int64_t bits = bits_at(size, from);
    return size == 1   ? vdupq_n_u8((uint8_t)bits)
           : size == 2 ? vec_set16((uint16_t)bits)
           : size == 4 ? (vec)vdupq_n_u32((uint32_t)bits)
           : size == 8 ? (vec)vdupq_n_s64(bits)
                       : vec_load(from);
}

KB_INLINE vec vec_lookup(const char *table, vec order) {
    return vqtbl1q_u8(vec_load(table), order);
}

KB_INLINE vec vec_and(vec a, vec b) {
    return vandq_u8(a, b);
}

KB_INLINE vec vec_or(vec a, vec b) {
    return vorrq_u8(a, b);
}

KB_INLINE vec vec_xor(vec a, vec b) {
    return veorq_u8(a, b);
}

KB_INLINE vec vec_select16(mask m, vec yes, vec no) {
    return vbslq_u8(m, yes, no);
}

KB_INLINE vec vec_with_sign16(vec size, vec x) {
    return vec_select16((mask)vcltzq_s16((int16x8_t)x), (vec)vnegq_s16((int16x8_t)size), size);
}

KB_INLINE mask mask_unless(mask m, mask other) {
    return vbicq_u8(m, other);
}

/* The compilers' operators work on NEON's types, and give all ones for true. */
#define TEST_AS(lanes, op, a, b)                           \
    ((op) == KB_OP_EQ   ? (mask)((lanes)(a) == (lanes)(b)) \
     : (op) == KB_OP_LT ? (mask)((lanes)(a) < (lanes)(b))  \
                        : (mask)((lanes)(a) <= (lanes)(b)))

KB_INLINE mask vec_test(kb_dtype type, kb_binary_op op, vec a, vec b) {
    switch (type) {
    case KB_U8:
        return TEST_AS(uint8x16_t, op, a, b);
    case KB_S8:
        return TEST_AS(int8x16_t, op, a, b);
    case VEC_U16:
        return TEST_AS(uint16x8_t, op, a, b);
    case KB_S16:
        return TEST_AS(int16x8_t, op, a, b);
    case KB_S32:
        return TEST_AS(int32x4_t, op, a, b);
    case KB_S64:
        return TEST_AS(int64x2_t, op, a, b);
    case KB_F32:
        return TEST_AS(float32x4_t, op, a, b);
    default:
        return TEST_AS(float64x2_t, op, a, b);
    }
}

#define PICK_AS(lanes, max, min) (vec)(most ? max((lanes)a, (lanes)b) : min((lanes)a, (lanes)b))

/* FMAX and FMIN pass NaN on. */
KB_INLINE vec vec_pick(kb_dtype type, bool most, vec a, vec b) {
    switch (type) {
    case KB_U8:
        return PICK_AS(uint8x16_t, vmaxq_u8, vminq_u8);
    case KB_S8:
        return PICK_AS(int8x16_t, vmaxq_s8, vminq_s8);
    case VEC_U16:
        return PICK_AS(uint16x8_t, vmaxq_u16, vminq_u16);
    case KB_S16:
        return PICK_AS(int16x8_t, vmaxq_s16, vminq_s16);
    case KB_S32:
        return PICK_AS(int32x4_t, vmaxq_s32, vminq_s32);
    case KB_S64:
        return vbslq_u8((mask)vcltq_s64((int64x2_t)a, (int64x2_t)b), most ? b : a, most ? a : b);
    case KB_F32:
        return PICK_AS(float32x4_t, vmaxq_f32, vminq_f32);
    default:
        return PICK_AS(float64x2_t, vmaxq_f64, vminq_f64);
    }
}

/* Every other byte, which halves lanes of any size. */
KB_INLINE mask mask_join2(mask m0, mask m1) {
    return vuzp1q_u8(m0, m1);
}

KB_INLINE mask mask_join4(int size, mask m0, mask m1, mask m2, mask m3) {
    const mask joined = mask_join2(mask_join2(m0, m1), mask_join2(m2, m3));
    return size == 8 ? mask_join2(joined, joined) : joined;
}

KB_INLINE mask mask_pairs(mask m) {
    return vpminq_u8(m, m);
}

KB_INLINE void mask_store(char *to, mask m, int part, vec yes, vec no, bool stream) {
    const vec bytes = vbslq_u8(m, yes, no);
    if (part == 1) {
        vec_store(to, bytes, stream);
    } else {
        const uint64_t first = vgetq_lane_u64((uint64x2_t)bytes, 0);
        memcpy(to, &first, part == 2 ? 8 : 4);
    }
}

#endif
