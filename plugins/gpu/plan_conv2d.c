/* Plans conv2d in either direction. The source is the tensor that is read: x, or backward, y. */
#include "planning.h"

enum {
    /* Groups with fewer output channels would leave over three quarters of the smallest tile empty. */
    LEAST_TILED_OUTPUTS = 8,
    /* So that a coordinate in the padded image, or one that has wrapped, can't overflow. */
    LONGEST_AXIS = 1 << 29,
};

/* Of an image, or of the weights with a filter for an image. Steps count units. */
typedef struct tensor {
    int64_t images, channels, height, width;
    int64_t image_step, channel_step, row_step, pixel_step;
} tensor;

static tensor lay_out(kb_conv_layout layout, int64_t images, int64_t channels, int64_t height,
                      int64_t width) {
    const bool planar = layout != KB_NHWC;
    const int64_t pixel_step = planar ? 1 : channels;
    return (tensor){images,
                    channels,
                    height,
                    width,
                    .image_step = channels * height * width,
                    .channel_step = planar ? height * width : 1,
                    .row_step = width * pixel_step,
                    .pixel_step = pixel_step};
}

/* An empty axis counts as 1, since the other axes' steps are still worked out. */
static bool fits_index(int64_t images, int64_t channels, int64_t height, int64_t width) {
    const double pixels = (double)kb_max(height, 1) * (double)kb_max(width, 1);
    return (double)kb_max(images, 1) * (double)kb_max(channels, 1) * pixels <= KB_GPU_MAX_INDEX &&
           height <= LONGEST_AXIS && width <= LONGEST_AXIS;
}

static kb_gpu_buffer buffer_of(const char *name, const void *host, const tensor *t, int64_t unit_bytes,
                               bool written) {
    return kb_gpu_dense(name, host, t->images * t->image_step * unit_bytes, written);
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    return b == 0 ? a : greatest_common_divisor(b, a % b);
}

/* All but the steps. */
static conv_axis plan_axis(bool backward, int64_t source_length, int64_t out_length, int64_t taps,
                           int64_t stride, int64_t dilation, int64_t pad) {
    const int64_t common = greatest_common_divisor(stride, dilation), out_stride = backward ? stride : 1;
    return (conv_axis){
        .places = kb_gpu_divisor(kb_count_of(out_length, out_stride)),
        .phases = kb_gpu_divisor(kb_min(out_length, out_stride)),
        .source_length = (uint32_t)source_length,
        .stride = (uint32_t)stride,
        .out_length = (uint32_t)out_length,
        .out_stride = (uint32_t)out_stride,
        .taps = (uint32_t)taps,
        .tap_gap = kb_gpu_divisor(backward ? stride / common : 1),
        .tap_distance = (int32_t)(backward ? -dilation / common : dilation),
        .dilation = (int32_t)dilation,
        .pad = (int32_t)pad,
    };
}

static int64_t most_taps(const conv_axis *axis) {
    return kb_count_of(axis->taps, axis->tap_gap.value);
}

/* All that tells where the source and the weights lie. */
static conv_layout plan_operands(const kb_conv2d *p, const tensor *source, const tensor *weights,
                                 const tensor *out, bool direct) {
    const int64_t channels = source->channels / p->groups, outputs = out->channels / p->groups;
    const int64_t weight_channel_step = p->backward ? weights->image_step : weights->channel_step;
    const bool in_quads = p->layout == KB_NHWC && channels % 4 == 0;
    const bool depthwise_quads = p->layout == KB_NHWC && channels == 1 && outputs == 1 && p->groups % 4 == 0;
    conv_layout conv = {
        .down =
            plan_axis(p->backward, source->height, out->height, p->r, p->stride_h, p->dilation_h, p->pad_top),
        .across =
            plan_axis(p->backward, source->width, out->width, p->s, p->stride_w, p->dilation_w, p->pad_left),
        /* The depth follows the weights in memory. */
        .taps_innermost = p->layout != KB_NHWC,
        .backward = p->backward,
        .channels = (uint32_t)channels,
        .outputs = kb_gpu_divisor(outputs),
        .image_step = (uint32_t)source->image_step,
        .channel_step = (uint32_t)source->channel_step,
        .weight_group_step = (uint32_t)(p->k / p->groups * weights->image_step),
        .weight_output_step = (uint32_t)(p->backward ? weights->channel_step : weights->image_step),
        .weight_channel_step = (uint32_t)weight_channel_step,
        .source_wide = direct ? depthwise_quads : in_quads,
        .weights_wide = !p->backward && weight_channel_step == 1 && channels % 4 == 0,
    };
    conv.down.source_step = (uint32_t)source->row_step;
    conv.down.weight_step = (uint32_t)weights->row_step;
    conv.across.source_step = (uint32_t)source->pixel_step;
    conv.across.weight_step = (uint32_t)weights->pixel_step;
    const int64_t quads = kb_count_of(channels, 4), taps = most_taps(&conv.across);
    conv.inner = kb_gpu_divisor(conv.taps_innermost ? taps : quads);
    conv.middle = kb_gpu_divisor(conv.taps_innermost ? quads : taps);
    return conv;
}

/* In nchw4 the output's unit is a block of four channels, but its steps count elements. */
static void plan_output(const kb_conv2d *p, const tensor *out, kb_gpu_product *product) {
    const int64_t block = p->layout == KB_NCHW4 ? 4 : 1;
    product->arguments.conv.down.out_step = (uint32_t)(out->row_step * block);
    product->arguments.conv.across.out_step = (uint32_t)(out->pixel_step * block);
    product->arguments.out = (output_layout){
        .batch_step = (uint64_t)out->image_step,
        .block_shift = block == 4 ? 2 : 0,
        .block_step = (uint32_t)(out->channel_step * block),
        .bytes = (uint32_t)kb_dtype_size(p->out),
        .wide = p->layout != KB_NCHW && product->cols % 4 == 0,
        .along_rows = p->layout != KB_NHWC,
    };
}

bool kb_gpu_plan_conv2d(const void *problem, const kb_gpu_traits *traits, kb_gpu_plan *plan) {
    const kb_conv2d *p = problem;
    if (p->n == 0 || (p->backward ? p->c == 0 || p->h == 0 || p->w == 0 : p->k == 0)) {
        return true;
    }
    if (!fits_index(p->n, p->c, p->h, p->w) || !fits_index(p->n, p->k, p->ho, p->wo) ||
        !fits_index(p->k, p->c / p->groups, p->r, p->s)) {
        return false;
    }
    const bool packs = p->dtype == KB_S8 && p->layout != KB_NCHW && p->c / p->groups % 4 == 0;
    const int64_t units = packs ? p->c / 4 : p->c, unit_bytes = packs ? 4 : (int64_t)kb_dtype_size(p->dtype);
    const tensor x = lay_out(p->layout, p->n, units, p->h, p->w),
                 y = lay_out(p->layout, p->n, p->k, p->ho, p->wo);
    const tensor weights = lay_out(p->layout, p->k, units / p->groups, p->r, p->s);
    const tensor *source = p->backward ? &y : &x, *out = p->backward ? &x : &y;
    const kb_gpu_buffer x_buffer = buffer_of("x", p->x, &x, unit_bytes, p->backward);
    const kb_gpu_buffer y_buffer = buffer_of("y", p->y, &y, (int64_t)kb_dtype_size(p->out), !p->backward);

    const bool direct =
        p->groups > 1 && out->channels / p->groups < LEAST_TILED_OUTPUTS && source->image_step > 0;
    conv_layout conv = plan_operands(p, source, &weights, out, direct);
    conv.narrow = unit_bytes < 4;
    const int64_t tiled_groups = direct ? 1 : p->groups;
    kb_gpu_product product = {
        .arguments = {.kind = p->dtype == KB_S8 ? PRODUCT_CONV_INT8 : PRODUCT_CONV_FLOAT, .conv = conv},
        .a = p->backward ? y_buffer : x_buffer,
        .b = buffer_of("weights", p->weights, &weights, unit_bytes, false),
        .out = p->backward ? x_buffer : y_buffer,
        .batches = tiled_groups * conv.down.phases.value * conv.across.phases.value,
        .rows = p->n * conv.down.places.value * conv.across.places.value,
        .cols = out->channels / tiled_groups,
        .depth =
            source->image_step == 0 ? 0 : 4 * most_taps(&conv.down) * conv.middle.value * conv.inner.value,
        .channels = p->k,
        .post_ops = &p->post_ops,
        .direct = direct,
    };
    plan_output(p, out, &product);
    return kb_gpu_plan_product(&product, traits, plan);
}
