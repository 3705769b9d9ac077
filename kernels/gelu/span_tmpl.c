#include "span.h"

#include "simd/math.h"

enum {
    STRIP_FLOATS = 256
};

KB_INLINE void start_vector(kb_vf x, float *first, float *second, bool tanh_form) {
    const kb_vf a = kb_gelu_magnitude(x, tanh_form);
    kb_vf_store(first, a);
    kb_vf_store(second, kb_gelu_slope(a, tanh_form));
}

/* Three short loops, which hand two values an element on through L1. */
KB_INLINE void run_strip(const float *x, float *y, int64_t count, bool tanh_form) {
    _Alignas(64) float first[STRIP_FLOATS], second[STRIP_FLOATS];
    const int64_t lanes = kb_vf_lanes();
    int64_t at = 0;
    for (; at + lanes <= count; at += lanes) {
        start_vector(kb_vf_load(x + at), first + at, second + at, tanh_form);
    }
    if (at < count) {
        start_vector(kb_vf_load_first(x + at, count - at), first + at, second + at, tanh_form);
    }
    for (at = 0; at < count; at += lanes) {
        kb_vf part;
        kb_vf_store(first + at,
                    kb_gelu_tail(kb_vf_load(first + at), kb_vf_load(second + at), tanh_form, &part));
        kb_vf_store(second + at, part);
        __builtin_prefetch(x + at + count);
        __builtin_prefetch(y + at, 1);
    }
    for (at = 0; at + lanes <= count; at += lanes) {
        kb_vf_store(y + at, kb_gelu_finish(kb_vf_load(x + at), kb_vf_load(first + at),
                                           kb_vf_load(second + at), tanh_form));
    }
    if (at < count) {
        const kb_vf last = kb_vf_load_first(x + at, count - at);
        kb_vf_store_first(y + at,
                          kb_gelu_finish(last, kb_vf_load(first + at), kb_vf_load(second + at), tanh_form),
                          count - at);
    }
}

void KB_WITH_ISA(kb_gelu_span)(const float *x, float *y, int64_t count, bool tanh_form) {
    const int64_t strip = STRIP_FLOATS / kb_vf_lanes() * kb_vf_lanes();
    for (int64_t at = 0; at < count; at += strip) {
        const int64_t length = count - at < strip ? count - at : strip;
        if (tanh_form) {
            run_strip(x + at, y + at, length, true);
        } else {
            run_strip(x + at, y + at, length, false);
        }
    }
    kb_simd_leave();
}
