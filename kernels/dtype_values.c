/* Elements of any type as doubles, by plain arithmetic that shares nothing with the kernels' conversions. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "dtype.h"

typedef struct number_line {
    double least, most; /* finite */
    int fraction_bits;  /* 0 for integers */
    double least_normal;
} number_line;

static const number_line lines[KB_DTYPE_COUNT] = {
    [KB_BOOL] = {0, 1, 0, 0},
    [KB_U8] = {0, UINT8_MAX, 0, 0},
    [KB_S8] = {INT8_MIN, INT8_MAX, 0, 0},
    [KB_S16] = {INT16_MIN, INT16_MAX, 0, 0},
    [KB_S32] = {INT32_MIN, INT32_MAX, 0, 0},
    [KB_S64] = {-0x1p63, 0x1p63 - 1024, 0, 0},
    [KB_F16] = {-65504, 65504, 10, 0x1p-14},
    [KB_BF16] = {-0x1.fep127, 0x1.fep127, 7, FLT_MIN},
    [KB_F32] = {-FLT_MAX, FLT_MAX, 23, FLT_MIN},
    [KB_F64] = {-DBL_MAX, DBL_MAX, 52, DBL_MIN},
};

enum {
    F16_SIGN = 0x8000,
    F16_INFINITY = 0x7c00,
    F16_NAN = 0x7e00,
    F16_ONE_EXPONENT = 0x400,
};

static double f16_value(uint16_t bits) {
    const int exponent = (bits & F16_INFINITY) / F16_ONE_EXPONENT, fraction = bits % F16_ONE_EXPONENT;
    double magnitude = fraction * 0x1p-24;
    if (exponent == 31) {
        magnitude = fraction ? NAN : INFINITY;
    } else if (exponent > 0) {
        magnitude = (fraction + F16_ONE_EXPONENT) * 0x1p-25 * (1 << exponent);
    }
    return bits & F16_SIGN ? -magnitude : magnitude;
}

/* `value` is one of f16's. */
static uint16_t f16_bits(double value) {
    const int sign = signbit(value) ? F16_SIGN : 0;
    if (!isfinite(value)) {
        return (uint16_t)(sign | (isnan(value) ? F16_NAN : F16_INFINITY));
    }
    /* Each doubling of the spacing is one more in the exponent; a normal's leading bit adds the last. */
    const double spacing = kb_spacing_at(KB_F16, value);
    return (uint16_t)(sign | ((ilogb(spacing) + 24) * F16_ONE_EXPONENT + (int)(fabs(value) / spacing)));
}

static double bf16_value(uint16_t bits) {
    const uint32_t wide = (uint32_t)bits << 16;
    float value = 0;
    memcpy(&value, &wide, sizeof value);
    return value;
}

/* `value` is one of bf16's. */
static uint16_t bf16_bits(float value) {
    uint32_t wide = 0;
    memcpy(&wide, &value, sizeof wide);
    return (uint16_t)(wide >> 16);
}

double kb_element_get(kb_dtype type, const void *array, int64_t index) {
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
        return f16_value(((const uint16_t *)array)[index]);
    case KB_BF16:
        return bf16_value(((const uint16_t *)array)[index]);
    case KB_F32:
        return ((const float *)array)[index];
    default:
        return ((const double *)array)[index];
    }
}

double kb_spacing_at(kb_dtype type, double value) {
    if (kb_dtype_is_integer(type)) {
        return 1;
    }
    /* The exponent alone, by a mask: this runs for every element that is judged. */
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    bits &= 0x7ff0000000000000U;
    memcpy(&value, &bits, sizeof value);
    const number_line *line = &lines[type];
    return (value > line->least_normal ? value : line->least_normal) /
           (double)(INT64_C(1) << line->fraction_bits);
}

double kb_round_to(kb_dtype type, double value) {
    const number_line *line = &lines[type];
    if (kb_dtype_is_integer(type)) {
        return isnan(value) ? 0 : fmin(fmax(rint(value), line->least), line->most);
    }
    if (!isfinite(value)) {
        return value;
    }
    const double spacing = kb_spacing_at(type, value), rounded = rint(value / spacing) * spacing;
    return fabs(rounded) > line->most ? copysign(INFINITY, value) : rounded;
}

void kb_element_set(kb_dtype type, void *array, int64_t index, double value) {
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
        ((uint16_t *)array)[index] = f16_bits(value);
        break;
    case KB_BF16:
        ((uint16_t *)array)[index] = bf16_bits((float)value);
        break;
    case KB_F32:
        ((float *)array)[index] = (float)value;
        break;
    default:
        ((double *)array)[index] = value;
    }
}
