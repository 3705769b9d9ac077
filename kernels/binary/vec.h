/* Vectors of any element type. Each ISA's header defines the same names. `type`, `op` and the sizes are
 * constants after inlining.
 *
 *   vec, mask                        untyped bytes; one truth a lane. On SVE they have no size
 *   vec_bytes()
 *   VEC_STREAM_BYTES                 the same as a constant, or 0 where streaming stores are not used
 *   vec_load(p), vec_store(p, v, stream)   at any alignment, but a streaming store is aligned
 *   vec_splat(size, p)               the element at p in every lane
 *   vec_lookup(p, order)             byte i is p[order[i]], from 16 bytes at p
 *   vec_test(type, op, a, b)         eq or lt; for floats also le
 *   vec_pick(type, most, a, b)       max or min. NaN wins; testing for it costs least in a constant `a`
 *   mask_join2(m0, m1)               masks of 2-byte lanes, as one of byte lanes
 *   mask_join4(size, m0, ..., m3)    the same for 4-byte lanes; 8-byte lanes fill the first half
 *   mask_pairs(m)                    lane i is true if byte lanes 2i and 2i + 1 both are
 *   mask_store(p, m, part, yes, no, stream)   a byte for each of the first 1/part of the lanes
 *
 * `type` is an integer type, VEC_U16, f32 or f64; with VEC_HAS_F16 also f16. An ISA that defines ONLY_F32
 * takes just that, and lacks these, from which halves.h makes f16 and bf16:
 *
 *   vec_and(a, b), vec_or(a, b), vec_xor(a, b), vec_set16(x)
 *   vec_select16(m, yes, no)
 *   vec_with_sign16(size, x)         `size`, negated where x is negative; `size` is 0 where x is
 *   mask_unless(m, other)            m and not other
 */
#ifndef KB_BINARY_VEC_H
#define KB_BINARY_VEC_H

#include <string.h>

#include "loops.h"
#include "simd/simd.h"

/* No tensor has this type, but f16's bits are handled as it. */
#define VEC_U16 KB_BOOL

/* The first `size` bytes at p, which need only be aligned as a complex number's parts are. */
KB_INLINE int64_t bits_at(int size, const char *from) {
    int64_t bits = 0;
    memcpy(&bits, from, (size_t)(size < 8 ? size : 8));
    return bits;
}

#if defined(KB_ISA_sse42) || defined(KB_ISA_avx)
#include "vec_sse_avx.h"
#elif defined(KB_ISA_avx2)
#include "vec_avx2.h"
#elif defined(KB_ISA_avx512)
#include "vec_avx512.h"
#elif defined(KB_ISA_neon)
#include "vec_neon.h"
#else
#include "vec_sve.h"
#endif

#endif
