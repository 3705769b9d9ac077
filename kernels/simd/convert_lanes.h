/* Conversions lane by lane, for scalar, sse42 and avx. convert.h describes the names. */
#ifndef KB_SIMD_CONVERT_LANES_H
#define KB_SIMD_CONVERT_LANES_H

#include "convert_one.h"

KB_INLINE kb_vf kb_convert_load(kb_dtype type, const void *from, int64_t count) {
    float lanes[sizeof(kb_vf) / 4] = {kb_load_one_as(type, from)};
    for (int64_t i = 1; i < kb_vf_lanes() && i < count; i++) {
        lanes[i] = kb_load_one_as(type, (const char *)from + i * kb_type_bytes(type));
    }
    return kb_vf_load(lanes);
}

KB_INLINE void kb_convert_store(kb_dtype type, void *to, kb_vf v, int64_t count) {
    float lanes[sizeof(kb_vf) / 4];
    kb_vf_store(lanes, v);
    for (int64_t i = 0; i < kb_vf_lanes() && i < count; i++) {
        kb_store_one_as(type, (char *)to + i * kb_type_bytes(type), lanes[i]);
    }
}

#endif
