/* f16 and bf16 by 16-bit integer operations, which handle twice the lanes of a conversion to f32. */
#ifndef KB_BINARY_HALVES_H
#define KB_BINARY_HALVES_H

#include "vec.h"

enum {
    HALF_SIGN = 0x8000
};

KB_INLINE vec half_size(vec x) {
    return vec_and(x, vec_set16(INT16_MAX));
}

KB_INLINE mask half_equal(uint16_t infinity, vec a, vec b) {
    /* `apart` is 0 if the bits are the same, or if both are zeros. */
    const vec size = half_size(vec_or(a, b)), apart = vec_pick(VEC_U16, false, vec_xor(a, b), size);
    const mask same = vec_test(KB_S16, KB_OP_EQ, apart, vec_set16(0));
    return mask_unless(same, vec_test(KB_S16, KB_OP_LT, vec_set16(infinity), size));
}

KB_INLINE mask half_test(uint16_t infinity, kb_binary_op op, vec a, vec b) {
    if (op == KB_OP_EQ) {
        return half_equal(infinity, a, b);
    }
    /* In two's complement the values order as integers, and the zeros are one. */
    const vec a_size = half_size(a), b_size = half_size(b), larger = vec_pick(KB_S16, true, a_size, b_size);
    const vec x = vec_with_sign16(a_size, a), y = vec_with_sign16(b_size, b);
    if (op == KB_OP_LT) {
        return mask_unless(vec_test(KB_S16, KB_OP_LT, x, y),
                           vec_test(KB_S16, KB_OP_LT, vec_set16(infinity), larger));
    }
    return mask_unless(vec_test(KB_S16, KB_OP_LT, larger, vec_set16(infinity + 1)),
                       vec_test(KB_S16, KB_OP_LT, y, x));
}

/* As unsigned numbers, the bits run +0 ... +inf, NaN, -0 ... -inf, NaN. So max is the lower of the two,
 * unless the higher is positive or in the last stretch of NaN: as a signed number, above -inf.
 * min is the mirror image, with signed and unsigned exchanged. */
KB_INLINE vec half_pick(uint16_t infinity, bool most, vec a, vec b) {
    const kb_dtype order = most ? VEC_U16 : KB_S16, other_order = most ? KB_S16 : VEC_U16;
    const vec higher = vec_pick(order, true, a, b), lower = vec_pick(order, false, a, b);
    const vec limit = vec_set16(infinity | (most ? HALF_SIGN : 0));
    return vec_select16(vec_test(other_order, KB_OP_LT, limit, higher), higher, lower);
}

#endif
