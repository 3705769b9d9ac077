/* Shared by the files that define conv2d for the judge: its fields, fills, reference and sweep. No kernel
 * uses it. */
#ifndef KB_CONV2D_DEFINITION_H
#define KB_CONV2D_DEFINITION_H

#include "post_ops/definition.h"

/* Ids list fields in this order. */
enum {
    CONV_DIR,
    CONV_DTYPE,
    CONV_OUT,
    CONV_LAYOUT,
    CONV_N,
    CONV_C,
    CONV_H,
    CONV_W,
    CONV_K,
    CONV_R,
    CONV_S,
    CONV_GROUPS,
    CONV_STRIDE,
    CONV_STRIDE_H,
    CONV_STRIDE_W,
    CONV_DILATION,
    CONV_DILATION_H,
    CONV_DILATION_W,
    CONV_PAD,
    CONV_PAD_TOP,
    CONV_PAD_BOTTOM,
    CONV_PAD_LEFT,
    CONV_PAD_RIGHT,
    CONV_PACKED,
    CONV_POST,
    CONV_FIELD_COUNT = CONV_POST + KB_POST_FIELD_COUNT,
};

enum {
    CONV_X,
    CONV_WEIGHTS,
    CONV_Y,
    CONV_POST_TENSORS,
};

/* A convolution by what it reads and writes, which makes the two directions alike. */
typedef struct conv_side {
    int tensor;
    int64_t channels, height, width;
} conv_side;

static inline conv_side conv_x_side(const kb_conv2d *p) {
    return (conv_side){CONV_X, p->c, p->h, p->w};
}

static inline conv_side conv_y_side(const kb_conv2d *p) {
    return (conv_side){CONV_Y, p->k, p->ho, p->wo};
}

static inline conv_side conv_source(const kb_conv2d *p) {
    return p->backward ? conv_y_side(p) : conv_x_side(p);
}

static inline conv_side conv_result(const kb_conv2d *p) {
    return p->backward ? conv_x_side(p) : conv_y_side(p);
}

/* Where the r x s weights start that join two channels of one group, given by their places in it. */
static inline int64_t conv_filter_at(const kb_conv2d *p, int64_t group, int64_t source, int64_t result) {
    const int64_t k = p->backward ? source : result, c = p->backward ? result : source;
    return ((group * (p->k / p->groups) + k) * (p->c / p->groups) + c) * p->r * p->s;
}

static inline int64_t conv_weight_count(const kb_conv2d *p) {
    return p->k * (p->c / p->groups) * p->r * p->s;
}

/* A valid case's problem, without tensors, threads and post-ops. */
kb_conv2d kb_conv2d_terms(const kb_value *values);

bool kb_conv2d_fill(const kb_fill_job *job);
void kb_conv2d_reference(const kb_reference_job *job);
void kb_conv2d_draw_cases(kb_level level, kb_random *random, kb_case_sink *sink);

#endif
