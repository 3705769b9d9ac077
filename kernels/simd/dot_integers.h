/* Vectors of 32-bit sums, and the choice of the step that makes them. dot.h describes the names. */
#ifndef KB_SIMD_DOT_INTEGERS_H
#define KB_SIMD_DOT_INTEGERS_H

typedef uint32_t kb_dot_sum;

#ifdef KB_ISA_sve
typedef svint32_t kb_vsum;

KB_INLINE kb_vsum kb_vsum_set(kb_dot_sum value) {
    return svdup_n_s32((int32_t)value);
}

KB_INLINE kb_vsum kb_vsum_add(kb_vsum a, kb_vsum b) {
    return svadd_s32_x(svptrue_b32(), a, b);
}

KB_INLINE kb_vsum kb_vsum_mul(kb_vsum a, kb_vsum b) {
    return svmul_s32_x(svptrue_b32(), a, b);
}

KB_INLINE kb_vsum kb_vsum_load_first(const void *from, int64_t count) {
    return svld1_s32(svwhilelt_b32_s64(0, count), from);
}

KB_INLINE void kb_vsum_store_first(void *to, kb_vsum v, int64_t count) {
    svst1_s32(svwhilelt_b32_s64(0, count), to, v);
}

KB_INLINE kb_vsum kb_vsum_load(const void *from) {
    return svld1_s32(svptrue_b32(), from);
}

KB_INLINE void kb_vsum_store(void *to, kb_vsum v) {
    svst1_s32(svptrue_b32(), to, v);
}

#else
/* Not __m256i: its lanes are 64 bits, and gcc spills sums that it must cast at each step. */
#ifdef KB_ISA_scalar
typedef uint32_t kb_vsum;
#else
typedef uint32_t kb_vsum __attribute__((vector_size(sizeof(kb_vf))));
#endif

KB_INLINE kb_vsum kb_vsum_set(kb_dot_sum value) {
    return (kb_vsum){0} + value;
}

KB_INLINE kb_vsum kb_vsum_add(kb_vsum a, kb_vsum b) {
    return a + b;
}

KB_INLINE kb_vsum kb_vsum_mul(kb_vsum a, kb_vsum b) {
    return a * b;
}

KB_INLINE kb_vsum kb_vsum_load(const void *from) {
    kb_vsum v;
    memcpy(&v, from, sizeof v);
    return v;
}

KB_INLINE void kb_vsum_store(void *to, kb_vsum v) {
    memcpy(to, &v, sizeof v);
}

KB_INLINE kb_vsum kb_vsum_load_first(const void *from, int64_t count) {
#ifdef KB_ISA_scalar
    (void)count;
    return kb_vsum_load(from);
#else
    return (kb_vsum)kb_vf_load_first(from, count);
#endif
}

KB_INLINE void kb_vsum_store_first(void *to, kb_vsum v, int64_t count) {
#ifdef KB_ISA_scalar
    (void)count;
    kb_vsum_store(to, v);
#else
    kb_vf_store_first(to, (kb_vf)v, count);
#endif
}
#endif

KB_INLINE kb_vsum kb_vsum_fma(kb_vsum a, kb_vsum b, kb_vsum c) {
    return kb_vsum_add(kb_vsum_mul(a, b), c);
}

#if defined(KB_ISA_scalar)
#define KB_DOT_GROUP 1
#define KB_DOT_A_TYPE KB_S16
#define KB_DOT_B_TYPE KB_S8
typedef int16_t kb_dot_a;
typedef int8_t kb_dot_b;
typedef int32_t kb_dot_va, kb_dot_vb;

KB_INLINE kb_dot_va kb_dot_load_a(const kb_dot_a *from) {
    return *from;
}

KB_INLINE kb_dot_vb kb_dot_load_b(const kb_dot_b *from) {
    return *from;
}

KB_INLINE kb_vsum kb_dot_step(kb_vsum sum, kb_dot_va a, kb_dot_vb b) {
    return sum + (uint32_t)(a * b);
}
#elif defined(__x86_64__)
#include "dot_x86.h"
#else
#include "dot_arm.h"
#endif

#ifndef KB_DOT_INT7_S16
KB_INLINE kb_vsum kb_dot_settle(kb_vsum sum) {
    return sum;
}
#endif

#endif
