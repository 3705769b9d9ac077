/* Offers streams and dot products for the type that simd/dot.h selects. */
#ifndef KB_GEMM_THIN_KERNELS_H
#define KB_GEMM_THIN_KERNELS_H

#include "dots.h"
#include "streams.h"

const kb_gemm_thin KB_WITH_DOT(kb_gemm_thin) = {
    .streams = streams,
    .stream_rows = STREAM_ROWS,
    .dots = dots,
    .dots_b_type = WIDE_TYPE,
    .dots_group = SPAN_GROUP,
};

#endif
