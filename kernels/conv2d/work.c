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
    double pairs;         /* of an output and a tap that lies inside the image */
    double read;          /* lines of the image that those taps can reach */
    double taps, outputs; /* that are in any such pair */
} axis_work;

/* How many of `count` places, `step` apart, lie within the padding even after a move inwards by `reach`. */
static double always_on_padding(int64_t overhang, int64_t reach, int64_t count, int64_t step) {
    return overhang > reach ? fmin((double)count, ceil((double)(overhang - reach) / (double)step)) : 0;
}

static axis_work work_along(int64_t length, int64_t outputs, int64_t stride, int64_t taps, int64_t dilation,
                            int64_t before) {
    const int64_t after = (outputs - 1) * stride + (taps - 1) * dilation + 1 - before - length;
    const double pairs = (double)outputs * (double)taps -
                         pairs_on_padding(before, outputs, stride, taps, dilation) -
                         pairs_on_padding(after, outputs, stride, taps, dilation);
    const int64_t covered = length + (after < 0 ? after : 0), window = (taps - 1) * dilation,
                  travel = (outputs - 1) * stride;
    const double idle_taps =
        always_on_padding(before, travel, taps, dilation) + always_on_padding(after, travel, taps, dilation);
    const double idle_outputs = always_on_padding(before, window, outputs, stride) +
                                always_on_padding(after, window, outputs, stride);
    return (axis_work){
        .pairs = pairs,
        .read = fmin(pairs, ceil(fmax(0, (double)covered) / (double)common_divisor(stride, dilation))),
        .taps = fmin(pairs, (double)taps - idle_taps),
        .outputs = fmin(pairs, (double)outputs - idle_outputs),
    };
}

void kb_conv2d_work(const kb_value *values, kb_work *work) {
    const kb_conv2d p = kb_conv2d_terms(values);
    const axis_work down = work_along(p.h, p.ho, p.stride_h, p.r, p.dilation_h, p.pad_top);
    const axis_work across = work_along(p.w, p.wo, p.stride_w, p.s, p.dilation_w, p.pad_left);
    const int64_t group_channels = p.c / p.groups;
    const double n = (double)p.n, filters = (double)p.k * (double)group_channels;
    const double x = n * (double)p.c * (p.backward ? (double)p.h * (double)p.w : down.read * across.read);
    const double y =
        n * (double)p.k * (p.backward ? down.outputs * across.outputs : (double)p.ho * (double)p.wo);

    kb_tensor unused[KB_MAX_TENSORS];
    const double post = kb_post_describe(values + CONV_POST, p.k, unused) * (double)p.k;
    const double bytes = (x + filters * down.taps * across.taps) * (double)kb_dtype_size(p.dtype) +
                         y * (double)kb_dtype_size(p.out) + post * sizeof(float);
    *work = (kb_work){.operations = 2 * n * filters * down.pairs * across.pairs,
                      .bytes = (p.backward ? x : y) > 0 ? bytes : 0,
                      .arithmetic = p.dtype == KB_S8    ? KB_ARITHMETIC_INT8
                                    : p.dtype == KB_F16 ? KB_ARITHMETIC_F16
                                                        : KB_ARITHMETIC_F32};
}
