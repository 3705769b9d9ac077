/* The calls that differ between oneDNN 2.6 and 3.x. */
#ifndef KB_ONEDNN_COMPAT_H
#define KB_ONEDNN_COMPAT_H

#include <dnnl.h>

/* Returns from the calling function unless a oneDNN call succeeds. */
#define TRY(call)                           \
    do {                                    \
        const dnnl_status_t status_ = call; \
        if (status_ != dnnl_success) {      \
            return status_;                 \
        }                                   \
    } while (0)

#if DNNL_VERSION_MAJOR >= 3

/* A memory descriptor that we own, and a look at anyone's. */
typedef dnnl_memory_desc_t layout;
typedef const_dnnl_memory_desc_t layout_view;

static inline layout_view view_of(const layout *owned) {
    return *owned;
}

/* Without strides, the primitive chooses. */
static inline dnnl_status_t layout_create(layout *made, int rank, const dnnl_dim_t *dims,
                                          const dnnl_dim_t *strides) {
    return strides ? dnnl_memory_desc_create_with_strides(made, rank, dims, dnnl_f32, strides)
                   : dnnl_memory_desc_create_with_tag(made, rank, dims, dnnl_f32, dnnl_format_tag_any);
}

static inline void layout_destroy(layout *owned) {
    dnnl_memory_desc_destroy(*owned);
}

/* 3.x takes the value as this argument of each call; 2.6 takes it now. */
#define SCALE_ARGUMENT (DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS)

static inline dnnl_status_t set_scale(dnnl_primitive_attr_t attributes, float scale) {
    (void)scale;
    return dnnl_primitive_attr_set_scales_mask(attributes, DNNL_ARG_WEIGHTS, 0);
}

static inline dnnl_status_t append_sum(dnnl_post_ops_t post_ops, float scale) {
    return dnnl_post_ops_append_sum(post_ops, scale, 0, dnnl_data_type_undef);
}

static inline dnnl_status_t describe_matmul(dnnl_primitive_desc_t *made, dnnl_engine_t engine,
                                            layout_view source, layout_view weights, layout_view result,
                                            const_dnnl_primitive_attr_t attributes) {
    return dnnl_matmul_primitive_desc_create(made, engine, source, weights, NULL, result, attributes);
}

#else

typedef dnnl_memory_desc_t layout;
typedef const dnnl_memory_desc_t *layout_view;

static inline layout_view view_of(const layout *owned) {
    return owned;
}

static inline dnnl_status_t layout_create(layout *made, int rank, const dnnl_dim_t *dims,
                                          const dnnl_dim_t *strides) {
    return strides ? dnnl_memory_desc_init_by_strides(made, rank, dims, dnnl_f32, strides)
                   : dnnl_memory_desc_init_by_tag(made, rank, dims, dnnl_f32, dnnl_format_tag_any);
}

static inline void layout_destroy(layout *owned) {
    (void)owned;
}

#define SCALE_ARGUMENT 0

static inline dnnl_status_t set_scale(dnnl_primitive_attr_t attributes, float scale) {
    return dnnl_primitive_attr_set_output_scales(attributes, 1, 0, &scale);
}

static inline dnnl_status_t append_sum(dnnl_post_ops_t post_ops, float scale) {
    return dnnl_post_ops_append_sum(post_ops, scale);
}

static inline dnnl_status_t describe_matmul(dnnl_primitive_desc_t *made, dnnl_engine_t engine,
                                            layout_view source, layout_view weights, layout_view result,
                                            const_dnnl_primitive_attr_t attributes) {
    dnnl_matmul_desc_t matmul;
    TRY(dnnl_matmul_desc_init(&matmul, source, weights, NULL, result));
    return dnnl_primitive_desc_create(made, &matmul, attributes, engine, NULL);
}

#endif
#endif
