/* Copies between strided and dense f32 values, so that kernels need only take the dense. */
#ifndef KB_STRIDED_H
#define KB_STRIDED_H

#include <stdint.h>

static inline void kb_gather_f32(const float *from, int64_t stride, float *to, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        to[i] = from[i * stride];
    }
}

static inline void kb_scatter_f32(const float *from, float *to, int64_t stride, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        to[i * stride] = from[i];
    }
}

#endif
