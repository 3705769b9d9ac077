#include "span.h"

#include "simd/math.h"

/* Each turn starts one vector and finishes the one before it. */
KB_INLINE void whole_vectors(const float *x, float *y, int64_t count, bool tanh_form) {
    const int64_t lanes = kb_vf_lanes();
    kb_vf a = kb_gelu_magnitude(kb_vf_load(x), tanh_form), slope = kb_gelu_slope(a, tanh_form);
    int64_t at = 0;
    for (; at + lanes < count; at += lanes) {
        const kb_vf next_a = kb_gelu_magnitude(kb_vf_load(x + at + lanes), tanh_form);
        const kb_vf next_slope = kb_gelu_slope(next_a, tanh_form);
        kb_vf_store(y + at, kb_gelu_finish(kb_vf_load(x + at), a, slope, tanh_form));
        a = next_a;
        slope = next_slope;
    }
    kb_vf_store(y + at, kb_gelu_finish(kb_vf_load(x + at), a, slope, tanh_form));
}

void KB_WITH_ISA(kb_gelu_span)(const float *x, float *y, int64_t count, bool tanh_form) {
    const int64_t rest = count % kb_vf_lanes(), whole = count - rest;
    if (whole && tanh_form) {
        whole_vectors(x, y, whole, true);
    } else if (whole) {
        whole_vectors(x, y, whole, false);
    }
    if (rest) {
        kb_vf_store_first(y + whole, kb_vf_gelu(kb_vf_load_first(x + whole, rest), tanh_form), rest);
    }
    kb_simd_leave();
}
