/* The faults that faults_conv2d.c can have, and its tensors' elements. */
#ifndef KB_TESTS_FAULTS_CONV2D_H
#define KB_TESTS_FAULTS_CONV2D_H

#include <math.h>

#include "kbench.h"

typedef enum fault {
    NONE,
    MULTIPLIES_PADDING, /* which is right too */

    FLIPS_FILTER,
    SWAPS_STRIDES,
    ONE_DILATION,
    PADS_FROM_THE_RIGHT,
    ROWS_RUN_TOGETHER,
    READS_PADDING,
    LEAVES_ALL_PADDING,
    LEAVES_UNTOUCHED_GRADIENT,
    ADDS_TO_GRADIENT,
    NO_CHANNELS,

    INTERLEAVES_MULTIPLIER,
    FIRST_GROUPS_BIAS,
    NEXT_GROUP_TIMES_ZERO,
    UNBLOCKED_WEIGHTS,

    C_TAIL,
    K_TAIL,
    WIDTH_TAIL,
    PAST_C_BLOCK,
    FIRST_BLOCKS_BIAS,
    SECOND_IMAGE,
    THREE_THREADS,
    PIXEL_IN_16_BITS,

    SHIFT_MISSES_PADDING,
    PAIRS_SATURATE,
    INTEGERS_IN_F32,
    STORE_TRUNCATES,
    STORE_WRAPS,
    TIES_AWAY,
    SUMS_IN_F16,
    TEN_BIT_INPUTS,
    SKIPS_ZERO_WEIGHTS,

    MODIFIES_X,
    WRITES_AFTER_Y,
    ASSUMES_ALIGNMENT,
} fault;

typedef struct tensor {
    void *at;
    kb_dtype type;
    kb_conv_layout layout;
    int64_t channels, height, width;
} tensor;

static inline int64_t index_of(const tensor *t, int64_t outer, int64_t channel, int64_t row, int64_t col) {
    const int64_t block = t->layout == KB_NHWC ? t->channels : t->layout == KB_NCHW4 ? 4 : 1;
    return (((outer * t->channels + channel) / block * t->height + row) * t->width + col) * block +
           channel % block;
}

static inline float to_f16_precision(float value) {
    if (!isfinite(value) || fabsf(value) >= 65520) {
        return value * INFINITY;
    }
    const float spacing = ldexpf(1, ilogbf(fmaxf(fabsf(value), 0x1p-14F)) - 10);
    return rintf(value / spacing) * spacing;
}

static inline float from_f16(uint16_t bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float finite =
        (float)(exponent ? (int64_t)(fraction + 1024) << (exponent - 1) : fraction) * 0x1p-24F;
    const float magnitude = exponent < 31 ? finite : fraction ? NAN : INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}

static inline uint16_t to_f16(float value) {
    const float magnitude = fabsf(to_f16_precision(value));
    int bits = isnan(value) ? 0x7e00 : 0x7c00;
    if (isfinite(magnitude)) {
        const int exponent = ilogbf(fmaxf(magnitude, 0x1p-14F));
        bits = (exponent + 14) * 1024 + (int)ldexpf(magnitude, 10 - exponent);
    }
    return (uint16_t)(bits | (signbit(value) ? 0x8000 : 0));
}

static inline float load(const tensor *t, int64_t index) {
    if (t->type == KB_F16) {
        return from_f16(((const uint16_t *)t->at)[index]);
    }
    return t->type == KB_S8 ? (float)((const int8_t *)t->at)[index] : ((const volatile float *)t->at)[index];
}

#endif
