/* GELU on contiguous values, which the gelu variants and the post-ops share. */
#ifndef KB_GELU_SPAN_H
#define KB_GELU_SPAN_H

#include <stdbool.h>
#include <stdint.h>

#include "isas.h"

/* `y` may be `x`, and `count` is at least 1. It ends with kb_simd_leave(). */
typedef void kb_gelu_span(const float *x, float *y, int64_t count, bool tanh_form);

#define KB_DECLARE_GELU(isa) kb_gelu_span kb_gelu_span_##isa;
KB_EACH_ISA_OF_GELU(KB_DECLARE_GELU)

#endif
