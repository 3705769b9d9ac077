/* The copy that widens a depthwise convolution's inputs to f32. */
#include "depthwise.h"
#include "simd/simd.h"

kb_depthwise_widener KB_WITH_ISA(kb_depthwise_widen);

KB_INLINE void widen_as(kb_dtype type, const char *from, int64_t from_step, int64_t rows, int64_t cols,
                        float *to, int64_t to_step) {
    const int64_t lanes = kb_vf_lanes(), size = kb_type_bytes(type);
    for (int64_t i = 0; i < rows; i++) {
        const char *row = from + i * from_step * size;
        float *wide = to + i * to_step;
        if (cols < lanes) {
            kb_vf_store_first(wide, kb_vf_load_first_as(type, row, cols), cols);
            continue;
        }
#pragma GCC unroll 2
        for (int64_t j = 0; j < cols - lanes; j += lanes) {
            kb_vf_store(wide + j, kb_vf_load_as(type, row + j * size));
        }
        kb_vf_store(wide + cols - lanes, kb_vf_load_as(type, row + (cols - lanes) * size));
    }
}

void KB_WITH_ISA(kb_depthwise_widen)(kb_dtype type, const void *from, int64_t from_step, int64_t rows,
                                     int64_t cols, float *to, int64_t to_step) {
    if (from_step == cols && to_step == cols) {
        cols *= rows;
        rows = 1;
    }
    if (type == KB_F32) {
        widen_as(KB_F32, from, from_step, rows, cols, to, to_step);
    } else if (type == KB_F16) {
        widen_as(KB_F16, from, from_step, rows, cols, to, to_step);
    } else {
        widen_as(KB_S8, from, from_step, rows, cols, to, to_step);
    }
    kb_simd_leave();
}
