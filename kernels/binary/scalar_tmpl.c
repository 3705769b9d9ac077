/* The scalar variants' loops: one element at a time, in portable C. */
#include <math.h>
#include <string.h>

#include "loops.h"
#include "simd/simd.h"

typedef union element {
    uint8_t u8;
    int8_t s8;
    int16_t s16;
    int32_t s32;
    int64_t s64;
    float f32[2]; /* the second is a complex number's imaginary part */
    double f64[2];
} element;

KB_INLINE element load(kb_dtype type, const char *from) {
    element x = {.f64 = {0, 0}};
    memcpy(&x, from, (size_t)kb_binary_size(type));
    return x;
}

/* An integer's value. For f16 and bf16, a number that orders as the value does. */
KB_INLINE int64_t rank_of(kb_dtype type, element x) {
    if (type == KB_BF16) {
        const int64_t sign = x.s16 < 0 ? -1 : 0;
        return ((x.s16 & INT16_MAX) ^ sign) - sign;
    }
    return type == KB_U8    ? x.u8
           : type == KB_S8  ? x.s8
           : type == KB_S16 ? x.s16
           : type == KB_S32 ? x.s32
                            : x.s64;
}

KB_INLINE bool is_nan(kb_dtype type, uint16_t infinity, element x) {
    if (type == KB_BF16) {
        return (x.s16 & INT16_MAX) > infinity;
    }
    return type == KB_F32 ? isnan(x.f32[0]) : type == KB_F64 && isnan(x.f64[0]);
}

#define TEST(op, a, b) ((op) == KB_OP_EQ ? (a) == (b) : (op) == KB_OP_LT ? (a) < (b) : (a) <= (b))

/* `op` is eq, lt or le. The & keeps out branches, which these inputs would defeat. */
KB_INLINE bool test(kb_dtype type, kb_binary_op op, uint16_t infinity, element a, element b) {
    switch (type) {
    case KB_F32:
        return TEST(op, a.f32[0], b.f32[0]);
    case KB_F64:
        return TEST(op, a.f64[0], b.f64[0]);
    case KB_C64:
        return (a.f32[0] == b.f32[0]) & (a.f32[1] == b.f32[1]);
    case KB_C128:
        return (a.f64[0] == b.f64[0]) & (a.f64[1] == b.f64[1]);
    default:
        return (int)TEST(op, rank_of(type, a), rank_of(type, b)) & (int)!is_nan(type, infinity, a) &
               (int)!is_nan(type, infinity, b);
    }
}

KB_INLINE void run_element(kb_dtype type, kb_binary_op op, const char *a, const char *b,
                           const kb_binary_job *job, char *out) {
    const element x = load(type, a), y = load(type, b);
    const bool mirrored = op == KB_OP_GT || op == KB_OP_GE || op == KB_OP_MAX;
    const kb_binary_op base = op == KB_OP_EQ ? op : op == KB_OP_LE || op == KB_OP_GE ? KB_OP_LE : KB_OP_LT;
    const bool holds = test(type, base, job->infinity, mirrored ? y : x, mirrored ? x : y);
    if (kb_binary_compares(op)) {
        *out = (char)(holds ^ job->invert);
    } else {
        /* Selecting bits, not values, gives a conditional move. */
        const uint64_t take_x = -(uint64_t)(holds | is_nan(type, job->infinity, x));
        const element chosen = {.s64 = (int64_t)((uint64_t)y.s64 ^ ((uint64_t)(x.s64 ^ y.s64) & take_x))};
        memcpy(out, &chosen, (size_t)(type == KB_C128 ? 8 : kb_binary_size(type)));
    }
}

/* The plan gives scalar code no strips. */
KB_INLINE void run_lines(kb_dtype type, kb_binary_op op, bool held, const kb_binary_job *job) {
    const kb_binary_job j = *job;
    const int64_t size = kb_binary_size(type), out_size = kb_binary_compares(op) ? 1 : size;
    for (int64_t line = 0; line < j.lines; line++) {
        const char *restrict a = j.a + line * j.a_step, *restrict b = j.b + line * j.b_step;
        char *restrict out = j.out + line * j.out_step;
        for (int64_t i = 0; i < j.end; i++) {
            run_element(type, op, a + i * size, held ? b : b + i * size, &j, out + i * out_size);
        }
    }
}

#include "dispatch.h"

const kb_binary_isa kb_binary_isa_scalar = {.loops = {LOOPS}};
