/* GELU on contiguous values, which the gelu variants and the post-ops share. */
#ifndef KB_GELU_SPAN_H
#define KB_GELU_SPAN_H

#include <stdbool.h>
#include <stdint.h>

/* `y` may be `x`, and `count` is at least 1. It ends with kb_simd_leave(). */
typedef void kb_gelu_span(const float *x, float *y, int64_t count, bool tanh_form);

kb_gelu_span kb_gelu_span_scalar, kb_gelu_span_sse42, kb_gelu_span_avx, kb_gelu_span_avx2,
    kb_gelu_span_avx512, kb_gelu_span_neon, kb_gelu_span_sve;

#endif
