/* Moves f32 vectors to and from memory that holds f32, f16, bf16, s32, s16, s8 or u8:
 *
 *   kb_vf_load_as(type, p), kb_vf_store_as(type, p, v)  kb_vf_lanes() elements, at any element's address
 *   kb_vf_load_first_as(type, p, count)      touches only `count` elements, 1 to all lanes; other lanes are 0
 *   kb_vf_store_first_as(type, p, v, count)  likewise
 *   kb_type_bytes(type)                      the size of an element
 *   kb_load_one_as(type, p), kb_store_one_as(type, p, x)  one element, in portable C
 *
 * `type` should be a constant after inlining. Every conversion rounds to nearest even and keeps denormals.
 * NaN stays NaN in f16 and bf16. Integer stores saturate, and may give anything for NaN.
 * sse42 and avx convert lane by lane, so only f32 is fast there.
 */
#ifndef KB_SIMD_CONVERT_H
#define KB_SIMD_CONVERT_H

#include "convert_one.h"

#if defined(KB_ISA_avx2) || defined(KB_ISA_avx_vnni)
#include "convert_avx2.h"
#elif defined(KB_ISA_avx512) || defined(KB_ISA_avx512_vnni) || defined(KB_ISA_avx512_bf16)
#include "convert_avx512.h"
#elif defined(KB_ISA_sve)
#include "convert_sve.h"
#elif defined(__aarch64__) && !defined(KB_ISA_scalar)
#include "convert_neon.h"
#else
#include "convert_lanes.h"
#endif

/* Each ISA's header defines kb_convert_load and kb_convert_store for `count` elements of any type but f32.
 * With a constant count of all lanes, they fold to plain loads and stores. */

KB_INLINE kb_vf kb_vf_load_as(kb_dtype type, const void *from) {
    return type == KB_F32 ? kb_vf_load((const float *)from) : kb_convert_load(type, from, kb_vf_lanes());
}

KB_INLINE kb_vf kb_vf_load_first_as(kb_dtype type, const void *from, int64_t count) {
    return type == KB_F32 ? kb_vf_load_first((const float *)from, count) : kb_convert_load(type, from, count);
}

KB_INLINE void kb_vf_store_as(kb_dtype type, void *to, kb_vf v) {
    if (type == KB_F32) {
        kb_vf_store((float *)to, v);
    } else {
        kb_convert_store(type, to, v, kb_vf_lanes());
    }
}

KB_INLINE void kb_vf_store_first_as(kb_dtype type, void *to, kb_vf v, int64_t count) {
    if (type == KB_F32) {
        kb_vf_store_first((float *)to, v, count);
    } else {
        kb_convert_store(type, to, v, count);
    }
}

#endif
