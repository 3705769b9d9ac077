/* What the broken kernels of compare and minmax share: a right kernel to spoil, and a short way to register
 * them. A plugin defines FAMILY first. As in faults.h, each supports only cases on which its fault can show.
 */
#ifndef KB_TESTS_FAULTS_BINARY_H
#define KB_TESTS_FAULTS_BINARY_H

#include <math.h>
#include <string.h>

#include "kbench.h"

/* It holds every value of every real type. */
typedef long double number;

static inline int64_t size_of(kb_dtype type) {
    static const int sizes[] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
    return sizes[type];
}

static inline int64_t out_size_of(const kb_binary *p) {
    return p->op < KB_OP_MAX ? 1 : size_of(p->dtype);
}

static inline int64_t count_of(const kb_binary *p) {
    int64_t count = 1;
    for (int axis = 0; axis < p->rank; axis++) {
        count *= p->shape[axis];
    }
    return count;
}

static inline number half_at(const void *at, int fraction_bits) {
    const int bits = *(const uint16_t *)at, one = 1 << fraction_bits, top = 0x7fff / one;
    const int exponent = (bits & 0x7fff) / one, fraction = bits % one;
    const double size =
        exponent == top ? (fraction ? NAN : INFINITY)
                        : ldexp(exponent ? one + fraction : 2 * fraction, exponent - top / 2 - fraction_bits);
    return bits & 0x8000 ? -size : size;
}

/* Of a complex type, the part at this address. */
static inline number value_at(kb_dtype type, const void *at) {
    switch (type) {
    case KB_BOOL:
    case KB_U8:
        return *(const uint8_t *)at;
    case KB_S8:
        return *(const int8_t *)at;
    case KB_S16:
        return *(const int16_t *)at;
    case KB_S32:
        return *(const int32_t *)at;
    case KB_S64:
        return *(const int64_t *)at;
    case KB_F16:
        return half_at(at, 10);
    case KB_BF16:
        return half_at(at, 7);
    case KB_F32:
    case KB_C64:
        return *(const float *)at;
    default:
        return *(const double *)at;
    }
}

/* One output, and its operands. */
typedef struct pair {
    const kb_binary *p;
    int64_t index;
    const char *a, *b;
    number x, y;
} pair;

/* A comparison's result; for max and min, whether a is taken. */
typedef bool rule(pair at);

static inline bool by_definition(pair at) {
    const int64_t half = size_of(at.p->dtype) / 2;
    const bool equal = at.x == at.y && (at.p->dtype < KB_C64 || value_at(at.p->dtype, at.a + half) ==
                                                                    value_at(at.p->dtype, at.b + half));
    const bool results[] = {equal,
                            !equal,
                            (at.x < at.y),
                            at.x <= at.y,
                            (at.x > at.y),
                            at.x >= at.y,
                            at.x > at.y || isnan(at.x),
                            at.x < at.y || isnan(at.x)};
    return results[at.p->op];
}

static inline bool on_values(pair at, number x, number y) {
    at.x = x;
    at.y = y;
    return by_definition(at);
}

/* Writes the first `count` outputs. */
static inline int apply_to(const kb_binary *p, rule *decide, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        pair at = {p, i, p->a, p->b, 0, 0};
        for (int64_t axis = p->rank - 1, rest = i; axis >= 0; rest /= p->shape[axis--]) {
            at.a += rest % p->shape[axis] * p->a_strides[axis] * size_of(p->dtype);
            at.b += rest % p->shape[axis] * p->b_strides[axis] * size_of(p->dtype);
        }
        at.x = value_at(p->dtype, at.a);
        at.y = value_at(p->dtype, at.b);
        const char result = (char)decide(at);
        const char *from = p->op < KB_OP_MAX ? &result : result ? at.a : at.b;
        memcpy((char *)p->out + i * out_size_of(p), from, (size_t)out_size_of(p));
    }
    return KB_OK;
}

static inline int apply(const kb_binary *p) {
    return apply_to(p, by_definition, count_of(p));
}

static inline bool is_plain(const kb_binary *p) {
    return p->rank == 1 && p->a_strides[0] == p->b_strides[0];
}

static inline bool is_short(const kb_binary *p, kb_dtype type) {
    return p->dtype == type && count_of(p) > 0 && count_of(p) <= 1024;
}

/* Defines a `supports` function from a condition on p. */
#define CASES(name, condition)                     \
    static inline bool name(const void *problem) { \
        const kb_binary *p = problem;              \
        return condition;                          \
    }

/* Starts a `run` function. Its body follows, and `problem` is the kb_binary. */
#define KERNEL(name) static int name(const void *problem, __attribute__((unused)) void *state)

/* Defines a `run` function that decides each output by an expression of `at`. */
#define RULE(name, expression)                                    \
    static bool name##_rule(pair at) {                            \
        return expression;                                        \
    }                                                             \
    KERNEL(name) {                                                \
        return apply_to(problem, name##_rule, count_of(problem)); \
    }

#define FAULT(function, cases)                                                                     \
    {                                                                                              \
        .family = FAMILY, .name = #function, .problem_size = sizeof(kb_binary), .run = (function), \
        .supports = (cases)                                                                        \
    }

/* The faults that both families can have. */

CASES(a_sample, count_of(p) <= 1 << 12 && (!is_plain(p) || count_of(p) % 8 == 1))
CASES(few_f32, is_short(p, KB_F32) && is_plain(p) && count_of(p) <= 6)
CASES(some_u8, is_short(p, KB_U8) && count_of(p) <= 20)
CASES(short_s64, is_short(p, KB_S64))
CASES(short_f16, is_short(p, KB_F16) && count_of(p) <= 128)
CASES(short_f64, is_short(p, KB_F64))
CASES(s8_with_93_left, p->dtype == KB_S8 && is_plain(p) && count_of(p) % 128 == 93)
CASES(bf16_with_41_left, p->dtype == KB_BF16 && is_plain(p) && count_of(p) % 64 == 41)
CASES(scalar_a, p->rank == 1 && p->a_strides[0] == 0 && p->shape[0] > 1 && p->shape[0] <= 1024)
CASES(f32_scalar_a, scalar_a(p) && p->dtype == KB_F32)
CASES(many_axes, p->rank > 6 && count_of(p) > 64 && count_of(p) <= 1 << 14)
CASES(large_on_three_threads, p->threads == 3 && count_of(p) > 10000 && p->dtype == KB_F32)
CASES(a_million, count_of(p) > 1000000 && count_of(p) < 1 << 22)

RULE(right, by_definition(at))
RULE(u8_as_signed, on_values(at, value_at(KB_S8, at.a), value_at(KB_S8, at.b)))
RULE(s64_through_f64, on_values(at, (double)at.x, (double)at.y))
RULE(f64_through_f32, on_values(at, (float)at.x, (float)at.y))
RULE(f16_as_s16, on_values(at, value_at(KB_S16, at.a), value_at(KB_S16, at.b)))
RULE(flushes_denormals, on_values(at, fabsl(at.x) < 0x1p-14 ? 0 : at.x, fabsl(at.y) < 0x1p-14 ? 0 : at.y))
RULE(one_in_a_million, by_definition(at) != (at.index == 777777))
RULE(last_thread_is_wrong, by_definition(at) != (at.index >= count_of(at.p) / 3 * 2))

KERNEL(s8_tail) {
    return apply_to(problem, by_definition, count_of(problem) - 1);
}

KERNEL(bf16_tail) {
    return apply_to(problem, by_definition, count_of(problem) - 9);
}

/* It loads a vector, to keep only its first lane. */
KERNEL(reads_after_scalar) {
    const kb_binary *p = problem;
    (void)((const volatile char *)p->a)[15];
    return apply(p);
}

KERNEL(forgets_seventh_axis) {
    kb_binary p = *(const kb_binary *)problem;
    p.a_strides[p.rank - 7] = p.b_strides[p.rank - 7] = 0;
    return apply(&p);
}

KERNEL(writes_after_out) {
    const kb_binary *p = problem;
    memset((char *)p->out + count_of(p) * out_size_of(p), 0, 4);
    return apply(p);
}

KERNEL(modifies_b) {
    const kb_binary *p = problem;
    *(volatile char *)p->b = *(const char *)p->b;
    return apply(p);
}

#define SHARED_FAULTS                                                                         \
    FAULT(right, a_sample), FAULT(u8_as_signed, some_u8), FAULT(s64_through_f64, short_s64),  \
        FAULT(f64_through_f32, short_f64), FAULT(f16_as_s16, short_f16),                      \
        FAULT(flushes_denormals, short_f16), FAULT(one_in_a_million, a_million),              \
        FAULT(last_thread_is_wrong, large_on_three_threads), FAULT(s8_tail, s8_with_93_left), \
        FAULT(bf16_tail, bf16_with_41_left), FAULT(reads_after_scalar, f32_scalar_a),         \
        FAULT(forgets_seventh_axis, many_axes), FAULT(writes_after_out, few_f32), FAULT(modifies_b, few_f32)

#endif
