/* Thin f32 vectors for templates: the files that are compiled once per ISA, with -DKB_ISA=NAME and
 * -DKB_ISA_NAME. Every ISA's header defines the same names:
 *
 *   kb_vf                           a vector; on SVE it has no size, so keep it out of arrays and structs
 *   KB_VF_REGISTERS                 how many the ISA has
 *   kb_vf_lanes()                   a constant, except on SVE
 *   kb_vf_set(x)                    x in every lane
 *   kb_vf_load(p), _store(p, v)     at any alignment
 *   kb_vf_load_first(p, count)      touches only `count` elements, 1 to all lanes; other lanes are 0
 *   kb_vf_store_first(p, v, count)  likewise
 *   kb_vf_add(a, b), _sub, _mul, _div, and kb_vf_abs(v)
 *   kb_vf_min(a, b), _max(a, b)     NaN if b is NaN; if only a is, either b or NaN
 *   kb_vm                           a mask of lanes, as sizeless as kb_vf
 *   kb_vf_lt(a, b), _le, _eq        masks; false for NaN
 *   kb_vm_first(count)              the mask of the first `count` lanes, 0 to all
 *   kb_vf_select(mask, yes, no)
 *   kb_vf_keep(mask, v)             0 in the other lanes
 *   kb_vf_fma(a, b, c)              a * b + c, rounded once only where the ISA has the instruction
 *   kb_vf_sum(v), kb_vf_largest(v)  of all lanes; with a NaN, the largest may be any of them
 *   kb_bits_add(a, b), _sub, _min, _lt                 on the lanes' bits, as signed integers that wrap
 *   kb_bits_shift_left(v, places), _shift_right        likewise; both shift in zeros
 *   kb_transpose_square(side, ...)  from memory to memory; `side` is KB_SQUARE, or 4 if that is less
 *   kb_simd_leave()                 call it before returning to baseline code
 */
#ifndef KB_SIMD_H
#define KB_SIMD_H

#include <stdbool.h>
#include <stdint.h>

/* KB_UNROLL goes before a loop with a small constant count, so that what it indexes stays in registers.
 * gcc takes minutes to instrument every specialised copy, so with a sanitizer it compiles just one. */
#if defined(__SANITIZE_ADDRESS__) || !defined(__OPTIMIZE__)
#define KB_INLINE static inline
#define KB_UNROLL
#elif defined(__clang__)
#define KB_INLINE static inline __attribute__((always_inline))
#define KB_UNROLL _Pragma("clang loop unroll(full)")
#else
#define KB_INLINE static inline __attribute__((always_inline))
#define KB_UNROLL _Pragma("GCC unroll 32")
#endif

/* The same where `count` becomes a constant only by inlining. clang optimises a function before it inlines
 * it, and by then the loop must be gone, so it runs to `most`, which is a constant from the start. */
#define KB_EACH(index, count, most) \
    KB_UNROLL for (int(index) = 0; (index) < (most); (index)++) if ((index) < (count))

/* KB_WITH_ISA(kb_name) is kb_name_avx2 in the avx2 build. */
#define KB_WITH_ISA(name) KB_JOIN_EXPANDED(name, KB_ISA)
#define KB_JOIN_EXPANDED(name, isa) KB_JOIN(name, isa)
#define KB_JOIN(name, isa) name##_##isa

#if defined(KB_ISA_scalar)
#include "scalar.h"
#elif defined(KB_ISA_sse42)
#include "sse42.h"
#elif defined(KB_ISA_avx) || defined(KB_ISA_avx2) || defined(KB_ISA_avx_vnni)
#include "avx.h"
#elif defined(KB_ISA_avx512) || defined(KB_ISA_avx512_vnni) || defined(KB_ISA_avx512_bf16)
#include "avx512.h"
#elif defined(KB_ISA_neon) || defined(KB_ISA_neon_dot) || defined(KB_ISA_neon_i8mm) || \
    defined(KB_ISA_neon_bf16)
#include "neon.h"
#elif defined(KB_ISA_sve)
#include "sve.h"
#else
#error "simd.h is for templates, which are compiled with -DKB_ISA_NAME"
#endif

#endif
