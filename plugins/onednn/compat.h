/* The calls that differ between oneDNN 2.6 and 3.x. */
#ifndef KB_ONEDNN_COMPAT_H
#define KB_ONEDNN_COMPAT_H

#include <dnnl.h>
#include <stdbool.h>

/* `make plugins` tries this header first, and leaves the plugin out if it fails. */
_Static_assert(DNNL_VERSION_MAJOR == 3 || (DNNL_VERSION_MAJOR == 2 && DNNL_VERSION_MINOR >= 6),
               "oneDNN 2.6 or 3.x");

/* Returns from the calling function unless a oneDNN call succeeds. */
#define TRY(call)                           \
    do {                                    \
        const dnnl_status_t status_ = call; \
        if (status_ != dnnl_success) {      \
            return status_;                 \
        }                                   \
    } while (0)

/* A memory descriptor that we own: a handle in 3.x, a struct in 2.6. */
typedef dnnl_memory_desc_t layout;

/* A look at anyone's. */
#if DNNL_VERSION_MAJOR >= 3
typedef const_dnnl_memory_desc_t layout_view;
#else
typedef const dnnl_memory_desc_t *layout_view;
#endif

/* What a primitive is made from. Operands that it lacks are NULL. In a backward convolution, `source` is
 * still x, which is written. A binary primitive's second source is `weights`. */
typedef struct blueprint {
    dnnl_engine_t engine;
    dnnl_primitive_attr_t attributes;
    layout_view source, weights, bias, result;
} blueprint;

/* Height, then width. oneDNN's dilation is the number of gaps: 0 for a dense filter. */
typedef struct geometry {
    dnnl_dims_t strides, gaps, pad_before, pad_after;
} geometry;

#if DNNL_VERSION_MAJOR >= 3

static inline layout_view view_of(const layout *owned) {
    return *owned;
}

static inline void layout_destroy(layout *owned) {
    dnnl_memory_desc_destroy(*owned);
}

#define layout_from_strides dnnl_memory_desc_create_with_strides
#define layout_from_tag dnnl_memory_desc_create_with_tag

#define GROUPED_NCHW4_WEIGHTS dnnl_abCde4c

/* 3.x takes scales as this argument of each call, and applies them before the bias. 2.6 takes a constant
 * now, and applies it after. */
#define SCALE_ARGUMENT (DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS)

/* `axes` has a bit for each axis of the weights along which the scale varies. */
static inline dnnl_status_t set_scale(dnnl_primitive_attr_t attributes, int axes, const float *scale) {
    (void)scale;
    return dnnl_primitive_attr_set_scales_mask(attributes, DNNL_ARG_WEIGHTS, axes);
}

static inline dnnl_status_t append_sum(dnnl_post_ops_t post_ops, float scale) {
    return dnnl_post_ops_append_sum(post_ops, scale, 0, dnnl_data_type_undef);
}

static inline dnnl_status_t append_eltwise(dnnl_post_ops_t post_ops, dnnl_alg_kind_t function, float alpha,
                                           float beta) {
    return dnnl_post_ops_append_eltwise(post_ops, function, alpha, beta);
}

static inline bool next_implementation(dnnl_primitive_desc_t description) {
    return dnnl_primitive_desc_next_impl(description) == dnnl_success;
}

static inline dnnl_status_t describe_matmul(dnnl_primitive_desc_t *made, const blueprint *from) {
    return dnnl_matmul_primitive_desc_create(made, from->engine, from->source, from->weights, from->bias,
                                             from->result, from->attributes);
}

static inline dnnl_status_t describe_eltwise(dnnl_primitive_desc_t *made, const blueprint *from,
                                             dnnl_alg_kind_t function) {
    return dnnl_eltwise_forward_primitive_desc_create(made, from->engine, dnnl_forward_inference, function,
                                                      from->source, from->result, 0, 0, from->attributes);
}

static inline dnnl_status_t describe_softmax(dnnl_primitive_desc_t *made, const blueprint *from, int axis) {
    return dnnl_softmax_forward_primitive_desc_create(made, from->engine, dnnl_forward_inference,
                                                      dnnl_softmax_accurate, from->source, from->result, axis,
                                                      from->attributes);
}

static inline dnnl_status_t describe_binary(dnnl_primitive_desc_t *made, const blueprint *from,
                                            dnnl_alg_kind_t function) {
    return dnnl_binary_primitive_desc_create(made, from->engine, function, from->source, from->weights,
                                             from->result, from->attributes);
}

static inline dnnl_status_t describe_forward(dnnl_primitive_desc_t *made, const blueprint *from,
                                             const geometry *filter) {
    return dnnl_convolution_forward_primitive_desc_create(
        made, from->engine, dnnl_forward_inference, dnnl_convolution_direct, from->source, from->weights,
        from->bias, from->result, filter->strides, filter->gaps, filter->pad_before, filter->pad_after,
        from->attributes);
}

static inline dnnl_status_t describe_backward(dnnl_primitive_desc_t *made, const blueprint *from,
                                              const geometry *filter) {
    return dnnl_convolution_backward_data_primitive_desc_create(
        made, from->engine, dnnl_convolution_direct, from->source, from->weights, from->result,
        filter->strides, filter->gaps, filter->pad_before, filter->pad_after, NULL, from->attributes);
}

#else

static inline layout_view view_of(const layout *owned) {
    return owned;
}

static inline void layout_destroy(layout *owned) {
    (void)owned;
}

#define layout_from_strides dnnl_memory_desc_init_by_strides
#define layout_from_tag dnnl_memory_desc_init_by_tag

#define GROUPED_NCHW4_WEIGHTS dnnl_format_tag_undef

#define SCALE_ARGUMENT 0

static inline dnnl_status_t set_scale(dnnl_primitive_attr_t attributes, int axes, const float *scale) {
    return axes ? dnnl_unimplemented : dnnl_primitive_attr_set_output_scales(attributes, 1, 0, scale);
}

static inline dnnl_status_t append_sum(dnnl_post_ops_t post_ops, float scale) {
    return dnnl_post_ops_append_sum(post_ops, scale);
}

static inline dnnl_status_t append_eltwise(dnnl_post_ops_t post_ops, dnnl_alg_kind_t function, float alpha,
                                           float beta) {
    return dnnl_post_ops_append_eltwise(post_ops, 1, function, alpha, beta);
}

static inline bool next_implementation(dnnl_primitive_desc_t description) {
    (void)description;
    return false;
}

static inline dnnl_status_t describe_matmul(dnnl_primitive_desc_t *made, const blueprint *from) {
    dnnl_matmul_desc_t matmul;
    TRY(dnnl_matmul_desc_init(&matmul, from->source, from->weights, from->bias, from->result));
    return dnnl_primitive_desc_create(made, &matmul, from->attributes, from->engine, NULL);
}

static inline dnnl_status_t describe_eltwise(dnnl_primitive_desc_t *made, const blueprint *from,
                                             dnnl_alg_kind_t function) {
    dnnl_eltwise_desc_t eltwise;
    TRY(dnnl_eltwise_forward_desc_init(&eltwise, dnnl_forward_inference, function, from->source, 0, 0));
    return dnnl_primitive_desc_create(made, &eltwise, from->attributes, from->engine, NULL);
}

static inline dnnl_status_t describe_softmax(dnnl_primitive_desc_t *made, const blueprint *from, int axis) {
    dnnl_softmax_desc_t softmax;
    TRY(dnnl_softmax_forward_desc_init(&softmax, dnnl_forward_inference, from->source, axis));
    return dnnl_primitive_desc_create(made, &softmax, from->attributes, from->engine, NULL);
}

static inline dnnl_status_t describe_binary(dnnl_primitive_desc_t *made, const blueprint *from,
                                            dnnl_alg_kind_t function) {
    dnnl_binary_desc_t binary;
    TRY(dnnl_binary_desc_init(&binary, function, from->source, from->weights, from->result));
    return dnnl_primitive_desc_create(made, &binary, from->attributes, from->engine, NULL);
}

static inline dnnl_status_t describe_forward(dnnl_primitive_desc_t *made, const blueprint *from,
                                             const geometry *filter) {
    dnnl_convolution_desc_t convolution;
    TRY(dnnl_dilated_convolution_forward_desc_init(
        &convolution, dnnl_forward_inference, dnnl_convolution_direct, from->source, from->weights,
        from->bias, from->result, filter->strides, filter->gaps, filter->pad_before, filter->pad_after));
    return dnnl_primitive_desc_create(made, &convolution, from->attributes, from->engine, NULL);
}

static inline dnnl_status_t describe_backward(dnnl_primitive_desc_t *made, const blueprint *from,
                                              const geometry *filter) {
    dnnl_convolution_desc_t convolution;
    TRY(dnnl_dilated_convolution_backward_data_desc_init(
        &convolution, dnnl_convolution_direct, from->source, from->weights, from->result, filter->strides,
        filter->gaps, filter->pad_before, filter->pad_after));
    return dnnl_primitive_desc_create(made, &convolution, from->attributes, from->engine, NULL);
}

#endif
#endif
