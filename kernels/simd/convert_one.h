/* Conversions of one element, in portable C. convert.h describes the names. */
#ifndef KB_SIMD_CONVERT_ONE_H
#define KB_SIMD_CONVERT_ONE_H

#include <string.h>

#include "kbench/dtype.h"
#include "simd.h"

enum {
    KB_F32_INFINITY = 0x7f800000,
    KB_F32_QUIET = 0x400000,     /* keeps a NaN a NaN when its low bits are cut off */
    KB_BF16_UNDER_HALF = 0x7fff, /* with the last kept bit added, this carries exactly when RNE rounds up */
    KB_F16_REBIAS = (127 - 15) << 23,
};

KB_INLINE int64_t kb_type_bytes(kb_dtype type) {
    return (int64_t)kb_dtype_size(type);
}

/* The ends of the range of s16, s8 or u8. */
KB_INLINE int32_t kb_narrow_least(kb_dtype type) {
    return (int32_t)kb_dtypes[type].least;
}

KB_INLINE int32_t kb_narrow_most(kb_dtype type) {
    return (int32_t)kb_dtypes[type].most;
}

KB_INLINE float kb_float_of_bits(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

KB_INLINE uint32_t kb_bits_of_float(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

KB_INLINE float kb_f16_to_float(uint16_t half) {
    const uint32_t magnitude = half & 0x7fffU, sign = (half & 0x8000U) << 16;
    uint32_t bits = (magnitude << 13) + KB_F16_REBIAS;
    if (magnitude >= 0x7c00) {
        bits |= KB_F32_INFINITY;
    } else if (magnitude < 0x400) {
        bits = kb_bits_of_float((float)magnitude * 0x1p-24F);
    }
    return kb_float_of_bits(bits | sign);
}

KB_INLINE uint16_t kb_float_to_f16(float value) {
    const uint32_t bits = kb_bits_of_float(value) & 0x7fffffffU;
    const float magnitude = kb_float_of_bits(bits);
    uint32_t half = bits > KB_F32_INFINITY ? 0x7e00 : 0x7c00;
    if (magnitude < 0x1p-14F) {
        /* Above 0.5, f32's spacing is that of f16's denormals, so the addition does the rounding. */
        half = kb_bits_of_float(magnitude + 0.5F) - kb_bits_of_float(0.5F);
    } else if (magnitude < 0x1p16F) {
        half = (bits - KB_F16_REBIAS + 0xfff + (bits >> 13 & 1)) >> 13;
    }
    return (uint16_t)(half | (kb_bits_of_float(value) >> 16 & 0x8000));
}

KB_INLINE uint16_t kb_float_to_bf16(float value) {
    const uint32_t bits = kb_bits_of_float(value);
    const bool is_nan = (bits & 0x7fffffffU) > KB_F32_INFINITY;
    return (uint16_t)((is_nan ? bits | KB_F32_QUIET : bits + KB_BF16_UNDER_HALF + (bits >> 16 & 1)) >> 16);
}

KB_INLINE int32_t kb_float_to_whole(float value, int32_t least, int32_t most) {
    const double wide = value, above = wide > least ? wide : least, within = above < most ? above : most;
    /* The spacing is 1 near the constant, so this rounds with no call to libm. */
    return (int32_t)(within + 0x1.8p52 - 0x1.8p52);
}

KB_INLINE float kb_load_one_as(kb_dtype type, const void *from) {
    switch (type) {
    case KB_U8:
        return *(const uint8_t *)from;
    case KB_S8:
        return *(const int8_t *)from;
    case KB_S16:
        return *(const int16_t *)from;
    case KB_S32:
        return (float)*(const int32_t *)from;
    case KB_F16:
        return kb_f16_to_float(*(const uint16_t *)from);
    case KB_BF16:
        return kb_float_of_bits((uint32_t) * (const uint16_t *)from << 16);
    default:
        return *(const float *)from;
    }
}

KB_INLINE void kb_store_one_as(kb_dtype type, void *to, float value) {
    switch (type) {
    case KB_U8:
    case KB_S8:
        *(uint8_t *)to = (uint8_t)kb_float_to_whole(value, kb_narrow_least(type), kb_narrow_most(type));
        break;
    case KB_S16:
        *(int16_t *)to = (int16_t)kb_float_to_whole(value, INT16_MIN, INT16_MAX);
        break;
    case KB_S32:
        *(int32_t *)to = kb_float_to_whole(value, INT32_MIN, INT32_MAX);
        break;
    case KB_F16:
        *(uint16_t *)to = kb_float_to_f16(value);
        break;
    case KB_BF16:
        *(uint16_t *)to = kb_float_to_bf16(value);
        break;
    default:
        *(float *)to = value;
    }
}

#endif
