/* The table of element types, and elements of any type as doubles, for fills, references and the judge. That
 * arithmetic is plain, shares nothing with a kernel's conversions, and takes no complex type. */
#ifndef KBENCH_DTYPE_H
#define KBENCH_DTYPE_H

#include <float.h>
#include <math.h>
#include <string.h>

#include "../kbench.h"
#include "roofs.h"

typedef enum kb_dtype_kind {
    KB_KIND_UNSIGNED, /* bool too */
    KB_KIND_SIGNED,
    KB_KIND_FLOAT,
    KB_KIND_COMPLEX,
} kb_dtype_kind;

typedef struct kb_dtype_traits {
    char name[8];
    size_t size;
    kb_dtype_kind kind;
    kb_dtype part;            /* of a complex type; any other is its own */
    char numpy_kind;          /* NumPy has no bf16, so its bits travel as uint16 */
    kb_arithmetic arithmetic; /* what KB_ARITHMETIC_DEFAULT stands for */
    /* The rest are 0 for a complex type. */
    double least, most; /* finite */
    int fraction_bits;  /* 0 for integers */
    double least_normal;
} kb_dtype_traits;

/* Indexed by kb_dtype. C++11 has neither designators nor hexadecimal floats. */
static const kb_dtype_traits kb_dtypes[] = {
    {"bool", 1, KB_KIND_UNSIGNED, KB_BOOL, 'b', KB_ARITHMETIC_INT7_S16, 0, 1, 0, 0},
    {"u8", 1, KB_KIND_UNSIGNED, KB_U8, 'u', KB_ARITHMETIC_INT7_S16, 0, UINT8_MAX, 0, 0},
    {"s8", 1, KB_KIND_SIGNED, KB_S8, 'i', KB_ARITHMETIC_INT7_S16, INT8_MIN, INT8_MAX, 0, 0},
    {"s16", 2, KB_KIND_SIGNED, KB_S16, 'i', KB_ARITHMETIC_INT7_S16, INT16_MIN, INT16_MAX, 0, 0},
    {"s32", 4, KB_KIND_SIGNED, KB_S32, 'i', KB_ARITHMETIC_INT7_S16, INT32_MIN, INT32_MAX, 0, 0},
    {"s64", 8, KB_KIND_SIGNED, KB_S64, 'i', KB_ARITHMETIC_INT7_S16, (double)INT64_MIN,
     (double)(INT64_MAX - 1023), 0, 0},
    {"f16", 2, KB_KIND_FLOAT, KB_F16, 'f', KB_ARITHMETIC_F16, -65504, 65504, 10, 1.0 / 16384},
    {"bf16", 2, KB_KIND_FLOAT, KB_BF16, 'u', KB_ARITHMETIC_BF16, -3.3895313892515355e38,
     3.3895313892515355e38, 7, FLT_MIN},
    {"f32", 4, KB_KIND_FLOAT, KB_F32, 'f', KB_ARITHMETIC_F32, -FLT_MAX, FLT_MAX, 23, FLT_MIN},
    {"f64", 8, KB_KIND_FLOAT, KB_F64, 'f', KB_ARITHMETIC_F64, -DBL_MAX, DBL_MAX, 52, DBL_MIN},
    {"c64", 8, KB_KIND_COMPLEX, KB_F32, 'c', KB_ARITHMETIC_F32, 0, 0, 0, 0},
    {"c128", 16, KB_KIND_COMPLEX, KB_F64, 'c', KB_ARITHMETIC_F64, 0, 0, 0, 0},
};

enum {
    KB_DTYPE_COUNT = sizeof kb_dtypes / sizeof kb_dtypes[0]
};

/* Given a constant type, each of these is a constant too. */
static inline const kb_dtype_traits *kb_dtype_traits_of(kb_dtype type) {
    return &kb_dtypes[type];
}

static inline const char *kb_dtype_name(kb_dtype type) {
    return kb_dtypes[type].name;
}

static inline size_t kb_dtype_size(kb_dtype type) {
    return kb_dtypes[type].size;
}

static inline bool kb_dtype_is_integer(kb_dtype type) {
    return kb_dtypes[type].kind == KB_KIND_UNSIGNED || kb_dtypes[type].kind == KB_KIND_SIGNED;
}

static inline bool kb_dtype_is_float(kb_dtype type) {
    return kb_dtypes[type].kind == KB_KIND_FLOAT;
}

static inline bool kb_dtype_is_complex(kb_dtype type) {
    return kb_dtypes[type].kind == KB_KIND_COMPLEX;
}

static inline kb_dtype kb_dtype_part(kb_dtype type) {
    return kb_dtypes[type].part;
}

static inline bool kb_dtype_from_name(const char *name, kb_dtype *type) {
    for (int i = 0; i < KB_DTYPE_COUNT; i++) {
        if (strcmp(name, kb_dtypes[i].name) == 0) {
            *type = (kb_dtype)i;
            return true;
        }
    }
    return false;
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

/* One element of an array. An s64 beyond 2^53 is rounded. With no default here or below, the compiler
 * points out a type that is missing. */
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
    case KB_F64:
    case KB_C64:
    case KB_C128:
        break;
    }
    return ((const double *)array)[index];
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
    case KB_F64:
    case KB_C64:
    case KB_C128:
        ((double *)array)[index] = value;
    }
}

#endif
