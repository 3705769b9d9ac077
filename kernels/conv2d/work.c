/* conv2d's work counts. Taps on the padding are no work: a kernel that skips them would seem to pass the
 * machine's peak. */
#include <math.h>

#include "definition.h"

/* How many pairs of an output and a tap fall on padding that the first of them overhangs by `overhang`. */
static double pairs_on_padding(int64_t overhang, int64_t outputs, int64_t stride, int64_t taps,
                               int64_t dilation) {
    double pairs = 0;
    for (int64_t tap = 0; tap < taps && tap * dilation < overhang; tap++) {
        const int64_t outside = (overhang - tap * dilation + stride - 1) / stride;
        pairs += (double)(outside < outputs ? outside : outputs);
    }
    return pairs;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

typedef struct axis_work {
    double pairs; /* of an output and a tap that lies inside the image */
    double read;  /* lines of the image that those taps can reach */
} axis_work;

static axis_work work_along(int64_t length, int64_t outputs, int64_t stride, int64_t taps, int64_t dilation,
                            int64_t before) {
    const int64_t after = (outputs - 1) * stride + (taps - 1) * dilation + 1 - before - length;
    const double pairs = (double)outputs * (double)taps -
                         pairs_on_padding(before, outputs, stride, taps, dilation) -
                         pairs_on_padding(after, outputs, stride, taps, dilation);
    return (axis_work){pairs, fmin(pairs, ceil((double)length / (double)common_divisor(stride, dilation)))};
}

kb_work kb_conv2d_work(const kb_value *values) {
    const kb_conv2d p = kb_conv2d_terms(values);
    const axis_work down = work_along(p.h, p.ho, p.stride_h, p.r, p.dilation_h, p.pad_top);
    const axis_work across = work_along(p.w, p.wo, p.stride_w, p.s, p.dilation_w, p.pad_left);
    const int64_t group_channels = p.c / p.groups;
    const double n = (double)p.n, filters = (double)p.k * (double)group_channels;
    const double x = n * (double)p.c * (p.backward ? (double)p.h * (double)p.w : down.read * across.read);
    const double y = n * (double)p.k * (double)p.ho * (double)p.wo;

    kb_tensor unused[KB_MAX_TENSORS];
    const double post = kb_post_describe(values + CONV_POST, p.k, unused) * (double)p.k;
    const double bytes = (x + (double)conv_weight_count(&p)) * (double)kb_dtype_size(p.dtype) +
                         y * (double)kb_dtype_size(p.out) + post * sizeof(float);
    return (kb_work){.operations = 2 * n * filters * down.pairs * across.pairs, .bytes = bytes};
}
