/* One plain convolution, and the ways to break it. A variant's context says which. As in faults.h, each
 * supports only small cases on which its fault can show. */
#include <stdlib.h>
#include <string.h>

#include "faults_conv2d.h"

typedef struct job {
    kb_conv2d p;
    fault fault;
    tensor source, weights, result;
    int64_t image, channel, row, col; /* of the result */
} job;

typedef struct sum {
    float real;
    uint32_t whole;
    int32_t pair; /* the products of x + 128 that wait to be added */
    int64_t terms;
} sum;

/* The line of the source that a tap reads, or FAR if the stride passes over it. */
enum {
    FAR = -1000000
};

static int64_t line_of(const job *j, int64_t line, int64_t tap, int64_t stride, int64_t dilation,
                       int64_t pad) {
    if (!j->p.backward) {
        return line * stride + tap * dilation - pad;
    }
    const int64_t spread = line + pad - tap * dilation;
    return spread % stride ? FAR : spread / stride;
}

static void add_product(const job *j, sum *to, float x, float weight) {
    if (j->fault == PAIRS_SATURATE) {
        const int32_t pair = to->pair + ((int32_t)x + 128) * (int32_t)weight;
        to->whole += (uint32_t)((int32_t)fmaxf(INT16_MIN, fminf((float)pair, INT16_MAX)) - to->pair -
                                128 * (int32_t)weight);
        to->pair = to->terms % 2 ? 0 : pair;
    } else if (j->p.dtype == KB_S8) {
        to->whole += (uint32_t)(int32_t)(x * weight);
    }
    if (j->fault != SKIPS_ZERO_WEIGHTS || weight != 0) {
        to->real += (j->fault == TEN_BIT_INPUTS ? to_f16_precision(x) : x) * weight;
    }
    to->real = j->fault == SUMS_IN_F16 ? to_f16_precision(to->real) : to->real;
    to->terms++;
}

static void add_padding(const job *j, sum *to, int64_t at, float weight) {
    if (j->fault == MULTIPLIES_PADDING) {
        add_product(j, to, 0, weight);
    } else if (j->fault == SHIFT_MISSES_PADDING) {
        /* 128 times every weight is taken off, but the padding was never shifted. */
        to->whole -= (uint32_t)(128 * (int32_t)weight);
    } else if (j->fault == READS_PADDING && at >= 0) {
        (void)load(&j->source, at);
    }
}

static void add_tap(const job *j, sum *to, int64_t r, int64_t s) {
    const kb_conv2d *p = &j->p;
    const int64_t row = line_of(j, j->row, r, p->stride_h, p->dilation_h, p->pad_top);
    const int64_t col = line_of(j, j->col, s, p->stride_w, p->dilation_w, p->pad_left);
    const int64_t pixel = row * j->source.width + col, pixels = j->source.height * j->source.width;
    const bool inside = pixel >= 0 && pixel < pixels &&
                        (j->fault == ROWS_RUN_TOGETHER || (col >= 0 && col < j->source.width));
    const int64_t sources = j->source.channels / p->groups, results = j->result.channels / p->groups;
    const int64_t group = j->fault == INTERLEAVES_MULTIPLIER ? j->channel % p->groups : j->channel / results;
    const int64_t lost = j->fault == C_TAIL || j->fault == PAST_C_BLOCK;
    for (int64_t i = 0; i < sources - lost; i++) {
        const int64_t k = p->backward ? group * sources + i : j->channel,
                      c = p->backward ? j->channel % results : i;
        const float weight =
            load(&j->weights, index_of(&j->weights, k, c, r, j->fault == FLIPS_FILTER ? p->s - 1 - s : s));
        const int64_t at =
            index_of(&j->source, j->fault == SECOND_IMAGE ? 0 : j->image, group * sources + i, row, col);
        if (inside) {
            add_product(j, to, load(&j->source, at), weight);
        } else {
            add_padding(j, to, at, weight);
        }
    }
    if (j->fault == NEXT_GROUP_TIMES_ZERO && inside && group + 1 < p->groups) {
        to->real += 0 * load(&j->source, index_of(&j->source, j->image, (group + 1) * sources, row, col));
    }
}

static float post_op(const job *j, kb_post_op op, float x) {
    const kb_post_ops *post = &j->p.post_ops;
    switch (op) {
    case KB_POST_BIAS:
        return x + post->bias[j->fault == FIRST_GROUPS_BIAS   ? j->channel % (j->p.k / j->p.groups)
                              : j->fault == FIRST_BLOCKS_BIAS ? j->channel % 256
                                                              : j->channel];
    case KB_POST_RELU:
        return fmaxf(x, 0);
    case KB_POST_PRELU:
        return x < 0 ? x * post->prelu_slope : x;
    case KB_POST_CLIP:
        return fminf(fmaxf(x, post->clip_min), post->clip_max);
    case KB_POST_SCALE:
        return x * post->scale[j->channel];
    default: {
        const double twice_phi = op == KB_POST_GELU_ERF
                                     ? erfc(-x * sqrt(0.5))
                                     : 1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x));
        return twice_phi == 0 ? 0 : (float)(x * twice_phi / 2);
    }
    }
}

static void store_integer(const job *j, int64_t at, float x) {
    const double most = j->result.type == KB_S8 && j->fault != STORE_WRAPS ? INT8_MAX : INT32_MAX;
    const double rounded = j->fault == STORE_TRUNCATES ? truncf(x)
                           : j->fault == TIES_AWAY     ? roundf(x)
                                                       : rintf(x);
    const int32_t value = (int32_t)fmin(fmax(rounded + j->p.post_ops.zero_point, -most - 1), most);
    if (j->result.type == KB_S8) {
        ((uint8_t *)j->result.at)[at] = (uint8_t)value;
    } else {
        ((int32_t *)j->result.at)[at] = value;
    }
}

static void store(const job *j, const sum *total) {
    const int64_t at = index_of(&j->result, j->image, j->channel, j->row, j->col);
    const bool whole = j->p.dtype == KB_S8 && j->fault != INTEGERS_IN_F32;
    float x = whole ? (float)(int32_t)total->whole : total->real;
    for (int step = 0; step < j->p.post_ops.count; step++) {
        x = post_op(j, j->p.post_ops.ops[step], x);
    }
    if (whole && j->result.type == KB_S32 && j->p.post_ops.count == 0) {
        ((uint32_t *)j->result.at)[at] = total->whole;
    } else if (j->result.type == KB_F16) {
        ((uint16_t *)j->result.at)[at] = to_f16(x);
    } else if (j->result.type == KB_F32) {
        float *out = (float *)j->result.at + at;
        *out = j->fault == ADDS_TO_GRADIENT ? *out + x : x;
    } else {
        store_integer(j, at, x);
    }
}

static bool is_left_out(const job *j, const sum *total) {
    switch (j->fault) {
    case LEAVES_ALL_PADDING:
    case LEAVES_UNTOUCHED_GRADIENT:
    case NO_CHANNELS:
        return total->terms == 0;
    case K_TAIL:
        return j->channel == j->p.k - 1;
    case WIDTH_TAIL:
        return j->col == j->p.wo - 1;
    case THREE_THREADS:
        return j->row >= j->p.ho / 3 * 3;
    case PIXEL_IN_16_BITS:
        return j->row * j->p.wo + j->col > UINT16_MAX;
    default:
        return false;
    }
}

static void convolve(const kb_conv2d *p, fault which) {
    const tensor x = {p->x, p->dtype, p->layout, p->c, p->h, p->w},
                 y = {p->y, p->out, p->layout, p->k, p->ho, p->wo};
    const tensor weights = {(void *)p->weights, p->dtype, which == UNBLOCKED_WEIGHTS ? KB_NCHW : p->layout,
                            p->c / p->groups,   p->r,     p->s};
    job j = {*p, which, p->backward ? y : x, weights, .result = p->backward ? x : y};
    if (which == SWAPS_STRIDES) {
        j.p.stride_h = p->stride_w;
        j.p.stride_w = p->stride_h;
    }
    j.p.dilation_w = which == ONE_DILATION ? p->dilation_h : p->dilation_w;
    j.p.pad_left = which == PADS_FROM_THE_RIGHT ? p->pad_right : p->pad_left;

    const int64_t pixels = j.result.height * j.result.width;
    for (int64_t i = 0; i < p->n * j.result.channels * pixels; i++) {
        j.image = i / pixels / j.result.channels;
        j.channel = i / pixels % j.result.channels;
        j.row = i % pixels / j.result.width;
        j.col = i % j.result.width;
        sum total = {0};
        for (int64_t tap = 0; tap < p->r * p->s; tap++) {
            add_tap(&j, &total, tap / p->s, tap % p->s);
        }
        if (!is_left_out(&j, &total)) {
            store(&j, &total);
        }
    }
}

static int run(const void *problem, void *state) {
    const kb_conv2d *p = problem;
    const fault which = (fault)(uintptr_t)state;
    if (which == ASSUMES_ALIGNMENT && (uintptr_t)p->weights % 16) {
        abort();
    }
    convolve(p, which);
    if (which == MODIFIES_X) {
        *(float *)p->x = 0;
    } else if (which == WRITES_AFTER_Y) {
        ((float *)p->y)[p->n * p->k * p->ho * p->wo] = 0;
    }
    return KB_OK;
}

/* Copies the weights, whether or not they are constant. */
static int copy_weights(const void *problem, void **state) {
    const kb_conv2d *p = problem;
    const size_t bytes = (size_t)(p->k * p->c / p->groups * p->r * p->s) * sizeof(float);
    *state = malloc(bytes);
    return *state ? (memcpy(*state, p->weights, bytes), KB_OK) : KB_NO_MEMORY;
}

static int run_on_copy(const void *problem, void *state) {
    kb_conv2d p = *(const kb_conv2d *)problem;
    p.weights = state;
    convolve(&p, NONE);
    return KB_OK;
}

static int64_t products(const kb_conv2d *p) {
    return p->n * p->k * p->ho * p->wo * (p->c / p->groups) * p->r * p->s;
}

static bool is_within(const kb_conv2d *p, int64_t most) {
    return products(p) > 0 && p->h > 0 && p->w > 0 && products(p) <= most;
}

static bool uses(const kb_conv2d *p, kb_post_op op) {
    return memchr(p->post_ops.ops, (int)op, (size_t)p->post_ops.count) != NULL;
}

/* What the simplest plugin supports. */
static bool is_plain(const kb_conv2d *p) {
    return p->dtype == KB_F32 && p->layout == KB_NHWC && !p->backward && !p->post_ops.count && p->groups == 1;
}

#define CASES(name, condition)              \
    static bool name(const void *problem) { \
        const kb_conv2d *p = problem;       \
        return condition;                   \
    }
#define SMALL(name, condition) CASES(name, is_within(p, 8000) && (condition))
#define PLAIN(name, condition) CASES(name, is_within(p, 3000) && is_plain(p) && (condition))
#define RARE(name, condition) CASES(name, is_plain(p) && (condition))

CASES(most, products(p) <= 12000)
CASES(padded, products(p) <= 3000 && p->pad_top + p->pad_left > 0)
PLAIN(plain, true)
PLAIN(two_strides, p->stride_h != p->stride_w)
PLAIN(two_dilations, p->dilation_h != p->dilation_w)
PLAIN(lopsided, p->pad_left != p->pad_right)
PLAIN(padded_below, p->pad_bottom > 0)
PLAIN(batches, p->n > 1)
PLAIN(packed, p->packed)
PLAIN(unpacked, !p->packed)
RARE(wide_padding, is_within(p, 30000) && p->pad_left + p->pad_top > 2)
RARE(three_threads, is_within(p, 30000) && p->threads == 3)
RARE(c_is_37, p->c == 37)
RARE(k_is_45, p->k == 45)
RARE(width_is_59, p->wo == 59)
RARE(deep, p->c > 256 && is_within(p, 400000))
RARE(atrous, p->dilation_w > 8 && p->dilation_w != p->dilation_h)
CASES(many_biases, p->k > 256 && p->dtype == KB_F32 && p->layout == KB_NCHW && uses(p, KB_POST_BIAS))
CASES(deep_half_gradients,
      p->backward && p->dtype == KB_F16 && p->layout == KB_NCHW && p->k / p->groups > 256)
RARE(many_pixels, p->ho * p->wo > UINT16_MAX && p->ho * p->wo < 1 << 22)
CASES(no_channels, p->c == 0 && p->dtype == KB_F32 && !p->backward)
SMALL(gradients, p->backward && p->dtype == KB_F32)
SMALL(strided_gradients, gradients(p) && p->stride_w > p->s)
SMALL(multipliers, p->groups > 1 && p->groups == p->c && p->k > p->c && p->dtype == KB_F32 && !p->backward)
SMALL(groups_with_bias, p->groups > 1 && uses(p, KB_POST_BIAS) && p->dtype == KB_F32)
SMALL(float_groups, p->groups > 1 && p->dtype == KB_F32 && !p->post_ops.count)
SMALL(blocked, p->layout == KB_NCHW4 && p->out == KB_S32)
SMALL(to_s32, p->out == KB_S32 && !p->post_ops.count)
SMALL(to_s8, p->out == KB_S8)
CASES(scaled_to_s8, is_within(p, 40000) && p->out == KB_S8 && uses(p, KB_POST_SCALE))
SMALL(halves, p->dtype == KB_F16 && !p->post_ops.count)
CASES(long_s8_sums, p->out == KB_S32 && !p->post_ops.count && p->groups > 1 && p->r * p->s > 1024)

#define NAMED(text, cases) \
    .family = "conv2d", .name = (text), .problem_size = sizeof(kb_conv2d), .supports = (cases)
#define FAULT(text, which, cases) \
    { NAMED(text, cases), .run = run, .context = (void *)(which) }
#define COPYING(text, cases) \
    { NAMED(text, cases), .run = run_on_copy, .prepare = copy_weights, .release = free }

static const kb_variant variants[] = {
    FAULT("right", NONE, most),
    FAULT("right_to_multiply_padding", MULTIPLIES_PADDING, padded),
    COPYING("right_to_pack_weights", packed),
    COPYING("stale_weights", unpacked),
    FAULT("flips_filter", FLIPS_FILTER, plain),
    FAULT("swaps_strides", SWAPS_STRIDES, two_strides),
    FAULT("one_dilation", ONE_DILATION, two_dilations),
    FAULT("pads_from_the_right", PADS_FROM_THE_RIGHT, lopsided),
    FAULT("rows_run_together", ROWS_RUN_TOGETHER, plain),
    FAULT("reads_padding", READS_PADDING, padded_below),
    FAULT("leaves_all_padding", LEAVES_ALL_PADDING, wide_padding),
    FAULT("leaves_untouched_gradient", LEAVES_UNTOUCHED_GRADIENT, strided_gradients),
    FAULT("adds_to_gradient", ADDS_TO_GRADIENT, gradients),
    FAULT("no_channels", NO_CHANNELS, no_channels),
    FAULT("interleaves_multiplier", INTERLEAVES_MULTIPLIER, multipliers),
    FAULT("first_groups_bias", FIRST_GROUPS_BIAS, groups_with_bias),
    FAULT("next_group_times_zero", NEXT_GROUP_TIMES_ZERO, float_groups),
    FAULT("unblocked_weights", UNBLOCKED_WEIGHTS, blocked),
    FAULT("c_tail", C_TAIL, c_is_37),
    FAULT("k_tail", K_TAIL, k_is_45),
    FAULT("width_tail", WIDTH_TAIL, width_is_59),
    FAULT("past_c_block", PAST_C_BLOCK, deep),
    FAULT("past_k_block", PAST_C_BLOCK, deep_half_gradients),
    FAULT("first_blocks_bias", FIRST_BLOCKS_BIAS, many_biases),
    FAULT("one_large_dilation", ONE_DILATION, atrous),
    FAULT("second_image", SECOND_IMAGE, batches),
    FAULT("three_threads", THREE_THREADS, three_threads),
    FAULT("pixel_in_16_bits", PIXEL_IN_16_BITS, many_pixels),
    FAULT("shift_misses_padding", SHIFT_MISSES_PADDING, to_s32),
    FAULT("pairs_saturate", PAIRS_SATURATE, to_s32),
    FAULT("integers_in_f32", INTEGERS_IN_F32, long_s8_sums),
    FAULT("store_truncates", STORE_TRUNCATES, scaled_to_s8),
    FAULT("store_wraps", STORE_WRAPS, to_s8),
    FAULT("ties_away", TIES_AWAY, scaled_to_s8),
    FAULT("sums_in_f16", SUMS_IN_F16, halves),
    FAULT("ten_bit_inputs", TEN_BIT_INPUTS, plain),
    FAULT("skips_zero_weights", SKIPS_ZERO_WEIGHTS, plain),
    FAULT("modifies_x", MODIFIES_X, plain),
    FAULT("writes_after_y", WRITES_AFTER_Y, plain),
    FAULT("assumes_alignment", ASSUMES_ALIGNMENT, plain),
};

KB_PLUGIN(variants)
