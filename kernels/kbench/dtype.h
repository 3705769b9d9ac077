/* Elements of any type as doubles, for fills, references and the judge. The arithmetic is plain, and shares
 * nothing with a kernel's conversions. Only kb_dtype_size takes a complex type. */
#ifndef KBENCH_DTYPE_H
#define KBENCH_DTYPE_H

#include <float.h>
#include <math.h>
#include <string.h>

#include "../kbench.h"

typedef struct kb_dtype_traits {
    size_t size;
    double least, most; /* finite */
    int fraction_bits;  /* 0 for integers */
    double least_normal;
} kb_dtype_traits;

static inline const kb_dtype_traits *kb_dtype_traits_of(kb_dtype type) {
    /* In the order of kb_dtype. C++11 has no hexadecimal floats. */
    static const kb_dtype_traits all[] = {
        {1, 0, 1, 0, 0},
        {1, 0, UINT8_MAX, 0, 0},
        {1, INT8_MIN, INT8_MAX, 0, 0},
        {2, INT16_MIN, INT16_MAX, 0, 0},
        {4, INT32_MIN, INT32_MAX, 0, 0},
        {8, (double)INT64_MIN, (double)(INT64_MAX - 1023), 0, 0},
        {2, -65504, 65504, 10, 1.0 / 16384},
        {2, -3.3895313892515355e38, 3.3895313892515355e38, 7, FLT_MIN},
        {4, -FLT_MAX, FLT_MAX, 23, FLT_MIN},
        {8, -DBL_MAX, DBL_MAX, 52, DBL_MIN},
        {8, 0, 0, 0, 0},
        {16, 0, 0, 0, 0},
    };
    return &all[type];
}

static inline size_t kb_dtype_size(kb_dtype type) {
    return kb_dtype_traits_of(type)->size;
}

static inline bool kb_dtype_is_integer(kb_dtype type) {
    return type <= KB_S64;
}

/* The distance between the type's values near a finite `value`. */
static inline double kb_spacing_at(kb_dtype type, double value) {
    if (kb_dtype_is_integer(type)) {
        return 1;
    }
    /* The exponent alone, by a mask: this runs for every element that is judged. */
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    bits &= 0x7ff0000000000000U;
    memcpy(&value, &bits, sizeof value);
    const kb_dtype_traits *traits = kb_dtype_traits_of(type);
    return (value > traits->least_normal ? value : traits->least_normal) /
           (double)(INT64_C(1) << traits->fraction_bits);
}

/* The type's nearest value, ties to even. Floats overflow to infinity; integers saturate, and NaN gives 0. */
static inline double kb_round_to(kb_dtype type, double value) {
    const kb_dtype_traits *traits = kb_dtype_traits_of(type);
    if (kb_dtype_is_integer(type)) {
        return isnan(value) ? 0 : fmin(fmax(rint(value), traits->least), traits->most);
    }
    if (!isfinite(value)) {
        return value;
    }
    const double spacing = kb_spacing_at(type, value), rounded = rint(value / spacing) * spacing;
    return fabs(rounded) > traits->most ? copysign(INFINITY, value) : rounded;
}

enum {
    KB_F16_SIGN = 0x8000,
    KB_F16_INFINITY = 0x7c00,
    KB_F16_NAN = 0x7e00,
    KB_F16_ONE_EXPONENT = 0x400,
};

static inline double kb_f16_value(uint16_t bits) {
    const int exponent = (bits & KB_F16_INFINITY) / KB_F16_ONE_EXPONENT,
              fraction = bits % KB_F16_ONE_EXPONENT;
    double magnitude = fraction / 16777216.0;
    if (exponent == 31) {
        magnitude = fraction ? NAN : INFINITY;
    } else if (exponent > 0) {
        magnitude = (fraction + KB_F16_ONE_EXPONENT) / 33554432.0 * (1 << exponent);
    }
    return bits & KB_F16_SIGN ? -magnitude : magnitude;
}

/* `value` is one of f16's. */
static inline uint16_t kb_f16_bits(double value) {
    const int sign = signbit(value) ? KB_F16_SIGN : 0;
    if (!isfinite(value)) {
        return (uint16_t)(sign | (isnan(value) ? KB_F16_NAN : KB_F16_INFINITY));
    }
    /* Each doubling of the spacing is one more in the exponent; a normal's leading bit adds the last. */
    const double spacing = kb_spacing_at(KB_F16, value);
    return (uint16_t)(sign | ((ilogb(spacing) + 24) * KB_F16_ONE_EXPONENT + (int)(fabs(value) / spacing)));
}

static inline double kb_bf16_value(uint16_t bits) {
    const uint32_t wide = (uint32_t)bits << 16;
    float value = 0;
    memcpy(&value, &wide, sizeof value);
    return value;
}

/* `value` is one of bf16's. */
static inline uint16_t kb_bf16_bits(float value) {
    uint32_t wide = 0;
    memcpy(&wide, &value, sizeof wide);
    return (uint16_t)(wide >> 16);
}

/* One element of an array. An s64 beyond 2^53 is rounded. */
static inline double kb_element_get(kb_dtype type, const void *array, int64_t index) {
    switch (type) {
    case KB_BOOL:
    case KB_U8:
        return ((const uint8_t *)array)[index];
    case KB_S8:
        return ((const int8_t *)array)[index];
    case KB_S16:
        return ((const int16_t *)array)[index];
    case KB_S32:
        return ((const int32_t *)array)[index];
    case KB_S64:
        return (double)((const int64_t *)array)[index];
    case KB_F16:
        return kb_f16_value(((const uint16_t *)array)[index]);
    case KB_BF16:
        return kb_bf16_value(((const uint16_t *)array)[index]);
    case KB_F32:
        return ((const float *)array)[index];
    default:
        return ((const double *)array)[index];
    }
}

/* Stores kb_round_to(type, value). */
static inline void kb_element_set(kb_dtype type, void *array, int64_t index, double value) {
    value = kb_round_to(type, value);
    switch (type) {
    case KB_BOOL:
    case KB_U8:
        ((uint8_t *)array)[index] = (uint8_t)value;
        break;
    case KB_S8:
        ((int8_t *)array)[index] = (int8_t)value;
        break;
    case KB_S16:
        ((int16_t *)array)[index] = (int16_t)value;
        break;
    case KB_S32:
        ((int32_t *)array)[index] = (int32_t)value;
        break;
    case KB_S64:
        ((int64_t *)array)[index] = (int64_t)value;
        break;
    case KB_F16:
        ((uint16_t *)array)[index] = kb_f16_bits(value);
        break;
    case KB_BF16:
        ((uint16_t *)array)[index] = kb_bf16_bits((float)value);
        break;
    case KB_F32:
        ((float *)array)[index] = (float)value;
        break;
    default:
        ((double *)array)[index] = value;
    }
}

#endif
