/* How streams and dot products read and multiply. The large operand is raw: of the problem's own type. A span
 * is a vector along k; `lanes` counts its elements. */
#ifndef KB_GEMM_THIN_H
#define KB_GEMM_THIN_H

#include "simd/convert.h"
#include "template.h"

#ifdef KB_DOT_FLOATS
#define SPAN_GROUP 1
#define WIDE_TYPE KB_F32
typedef kb_dot_b raw_element;
typedef float wide_element;

KB_INLINE kb_vsum load_raw_lanes(kb_dtype type, const raw_element *from, int64_t lanes) {
    (void)type;
    return lanes == ALL_LANES ? kb_vf_load_as(KB_DOT_B_TYPE, from)
                              : kb_vf_load_first_as(KB_DOT_B_TYPE, from, lanes);
}

KB_INLINE float factor_of(kb_dtype type, const raw_element *from, float alpha) {
    (void)type;
    return alpha * kb_load_one_as(KB_DOT_B_TYPE, from);
}

KB_INLINE kb_vsum add_scaled(float factor, kb_vsum v, kb_vsum sum) {
    return kb_vf_fma(kb_vf_set(factor), v, sum);
}

#define load_raw_span load_raw_lanes
#define load_wide_span load_sums
#define add_spans kb_vf_fma
#define add_lanes kb_vf_sum

#else
#include "thin_integers.h"
#endif

#define SPAN (SPAN_GROUP * kb_vf_lanes())

#endif
