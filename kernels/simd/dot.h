/* One step of a matrix product, for templates. Define one of these before including it, or none for f32:
 *
 *   KB_DOT_INT8         exact products of bytes, summed in s32, in the ISA's fastest form
 *   KB_DOT_INT8_NARROW  the same, but B stays in bytes where the instruction wants 16 bits
 *   KB_DOT_INT7         vpmaddubsw, which is exact only if B fits 7 bits
 *   KB_DOT_INT7_S16     the same, but only the low 16 bits of each sum are right
 *   KB_DOT_BF16         B stays in bf16, and so does A where the ISA multiplies them
 *
 * Define KB_DOT_IN_PLACE too if steps are unrolled by hand. gcc would otherwise move f32 sums between the
 * registers of AVX2, and spill them.
 *
 * A step takes a group of neighbours along k, from one row of A and from each of kb_vf_lanes() columns of B.
 *
 *   KB_DOT_GROUP                   elements in a group: 1, 2, 4 or 8
 *   kb_dot_a, kb_dot_b             the types in which the step reads A and B
 *   KB_DOT_A_TYPE, KB_DOT_B_TYPE   the same, as a kb_dtype
 *   kb_dot_a_shift(type)           add this to a KB_S8 or KB_U8 element to get a kb_dot_a: 0, 128 or -128
 *   kb_vsum, kb_dot_sum            a vector of kb_vf_lanes() sums, and one of them: float or uint32_t
 *   kb_vsum_set(x), _add(a, b), _mul(a, b), _fma(a, b, c)   integers wrap
 *   kb_vsum_load(p), _store(p, v), _load_first(p, count), _store_first(p, v, count)   as for kb_vf
 *   kb_dot_load_a(p), kb_dot_load_b(p), kb_dot_step(sum, a, b), kb_dot_settle(sum)   for dot_tile.h
 *   KB_WITH_DOT(kb_name)           kb_name_int8_avx2 in that build
 *
 * Where the shift is not 0, sums are too large by shift * (the sum of B's column). That is also what a row
 * of shifted zeros gives, so padding must be shifted like any other element.
 */
#ifndef KB_SIMD_DOT_H
#define KB_SIMD_DOT_H

#include <string.h>

#include "kbench.h"
#include "simd.h"

#if defined(KB_DOT_INT8)
#define KB_WITH_DOT(name) KB_WITH_ISA(name##_int8)
#elif defined(KB_DOT_INT8_NARROW)
#define KB_WITH_DOT(name) KB_WITH_ISA(name##_int8_narrow)
#elif defined(KB_DOT_INT7)
#define KB_WITH_DOT(name) KB_WITH_ISA(name##_int7)
#elif defined(KB_DOT_INT7_S16)
#define KB_WITH_DOT(name) KB_WITH_ISA(name##_int7_s16)
#elif defined(KB_DOT_BF16)
#define KB_WITH_DOT(name) KB_WITH_ISA(name##_bf16)
#define KB_DOT_FLOATS
#else
#define KB_WITH_DOT(name) KB_WITH_ISA(name##_f32)
#define KB_DOT_FLOATS
#define KB_DOT_F32
#endif

KB_INLINE int32_t kb_dot_word(const void *from) {
    int32_t word = 0;
    memcpy(&word, from, sizeof word);
    return word;
}

#ifdef KB_DOT_FLOATS
#include "dot_floats.h"
#else
#include "dot_integers.h"
#endif

KB_INLINE int kb_dot_a_shift(kb_dtype type) {
    const kb_dtype wanted = KB_DOT_A_TYPE;
    return wanted == KB_U8 && type == KB_S8 ? 128 : wanted == KB_S8 && type == KB_U8 ? -128 : 0;
}

#endif
