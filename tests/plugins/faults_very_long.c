/* Plain f32 kernels that lose the last step of one axis, and take only cases where that axis is very long. */
#include <math.h>
#include <string.h>

#include "kbench.h"

enum {
    MOST_AXES = 8
};

/* Sets a problem's axes, in the order of its variants below. False for a case that the kernel doesn't take.
 */
typedef bool axis_reader(const void *problem, int64_t *axes);
/* Goes only as far along each axis as `ends` says. */
typedef void kernel(const void *problem, const int64_t *ends);

#define AXES(...) memcpy(axes, (int64_t[MOST_AXES]){__VA_ARGS__}, sizeof(int64_t[MOST_AXES]))

static bool gemm_axes(const void *problem, int64_t *axes) {
    const kb_gemm *p = problem;
    AXES(p->m, p->n, p->k, p->batch);
    return !p->col_major && !p->transa && !p->transb && p->alpha == 1 && p->beta == 0;
}

static void gemm(const void *problem, const int64_t *ends) {
    const kb_gemm *p = problem;
    for (int64_t item = 0; item < ends[3]; item++) {
        const float *a = p->a + item * p->batch_stride_a, *b = p->b + item * p->batch_stride_b;
        for (int64_t i = 0; i < ends[0]; i++) {
            for (int64_t j = 0; j < ends[1]; j++) {
                float sum = 0;
                for (int64_t l = 0; l < ends[2]; l++) {
                    sum += a[i * p->lda + l] * b[l * p->ldb + j];
                }
                p->c[item * p->batch_stride_c + i * p->ldc + j] = sum;
            }
        }
    }
}

static bool gelu_axes(const void *problem, int64_t *axes) {
    const kb_gelu *p = problem;
    AXES(p->n);
    return p->stride == 1 && !p->tanh_form;
}

static void gelu(const void *problem, const int64_t *ends) {
    const kb_gelu *p = problem;
    for (int64_t i = 0; i < ends[0]; i++) {
        p->y[i] = 0.5F * p->x[i] * (1 + erff(0.70710678F * p->x[i]));
    }
}

static bool softmax_axes(const void *problem, int64_t *axes) {
    const kb_softmax *p = problem;
    AXES(p->rows, p->cols);
    return p->stride == 1;
}

/* Ordinary inputs need no maximum. */
static void softmax(const void *problem, const int64_t *ends) {
    const kb_softmax *p = problem;
    for (int64_t row = 0; row < ends[0]; row++) {
        float *y = p->y + row * p->row_stride, sum = 0;
        for (int64_t i = 0; i < ends[1]; i++) {
            y[i] = expf(p->x[row * p->row_stride + i]);
            sum += y[i];
        }
        for (int64_t i = 0; i < ends[1]; i++) {
            y[i] /= sum;
        }
    }
}

static bool embedding_bag_axes(const void *problem, int64_t *axes) {
    const kb_embedding_bag *p = problem;
    AXES(p->rows, p->dim, p->bags, p->bags ? p->total / p->bags : 0);
    return p->dtype == KB_F32 && p->index_type == KB_S64 && !p->weighting && !p->mean;
}

static void embedding_bag(const void *problem, const int64_t *ends) {
    const kb_embedding_bag *p = problem;
    const int64_t *indices = p->indices, *offsets = p->offsets;
    for (int64_t bag = 0; bag < ends[2]; bag++) {
        for (int64_t column = 0; column < ends[1]; column++) {
            float sum = 0;
            for (int64_t at = offsets[bag]; at < offsets[bag] + ends[3]; at++) {
                const int64_t row = indices[at];
                sum +=
                    row >= 0 && row < ends[0] ? ((const float *)p->table)[row * p->row_stride + column] : 0;
            }
            p->out[bag * p->dim + column] = sum;
        }
    }
}

static bool binary_axes(const void *problem, int64_t *axes) {
    const kb_binary *p = problem;
    AXES(p->shape[0]);
    return p->dtype == KB_F32 && p->rank == 1 && p->a_strides[0] && p->b_strides[0] &&
           (p->op == KB_OP_EQ || p->op == KB_OP_MAX);
}

static void binary(const void *problem, const int64_t *ends) {
    const kb_binary *p = problem;
    const float *a = p->a, *b = p->b;
    for (int64_t i = 0; i < ends[0]; i++) {
        if (p->op == KB_OP_EQ) {
            ((uint8_t *)p->out)[i] = a[i] == b[i];
        } else {
            ((float *)p->out)[i] = a[i] > b[i] ? a[i] : b[i];
        }
    }
}

static bool conv2d_axes(const void *problem, int64_t *axes) {
    const kb_conv2d *p = problem;
    AXES(p->n, p->ho, p->wo, p->groups, p->k / p->groups, p->r, p->s, p->c / p->groups);
    return p->dtype == KB_F32 && p->layout == KB_NHWC && !p->backward && !p->post_ops.count &&
           p->ho + p->r - 1 == p->h && p->wo + p->s - 1 == p->w && !p->pad_top && !p->pad_left;
}

static void convolve_pixel(const kb_conv2d *p, const int64_t *ends, const float *x, float *y) {
    const int64_t sources = p->c / p->groups, results = p->k / p->groups;
    for (int64_t group = 0; group < ends[3]; group++) {
        for (int64_t k = group * results; k < group * results + ends[4]; k++) {
            float sum = 0;
            for (int64_t r = 0; r < ends[5]; r++) {
                for (int64_t s = 0; s < ends[6]; s++) {
                    for (int64_t c = 0; c < ends[7]; c++) {
                        sum += x[(r * p->w + s) * p->c + group * sources + c] *
                               ((const float *)p->weights)[((k * p->r + r) * p->s + s) * sources + c];
                    }
                }
            }
            y[k] = sum;
        }
    }
}

static void conv2d(const void *problem, const int64_t *ends) {
    const kb_conv2d *p = problem;
    for (int64_t n = 0; n < ends[0]; n++) {
        for (int64_t h = 0; h < ends[1]; h++) {
            for (int64_t w = 0; w < ends[2]; w++) {
                convolve_pixel(p, ends, (const float *)p->x + ((n * p->h + h) * p->w + w) * p->c,
                               (float *)p->y + ((n * p->ho + h) * p->wo + w) * p->k);
            }
        }
    }
}

typedef struct fault {
    axis_reader *read;
    kernel *compute;
    int axis;
} fault;

static int run(const void *problem, void *state) {
    const fault *self = state;
    int64_t ends[MOST_AXES];
    self->read(problem, ends);
    ends[self->axis]--;
    self->compute(problem, ends);
    return KB_OK;
}

/* A variant's family and name, its kernel, and its axis, which must be just past 2^power. */
#define FAULTS(X)                                    \
    X(gemm, m, gemm, 0, 23)                          \
    X(gemm, n, gemm, 1, 23)                          \
    X(gemm, k, gemm, 2, 24)                          \
    X(gemm, batch, gemm, 3, 23)                      \
    X(gelu, n, gelu, 0, 23)                          \
    X(softmax, rows, softmax, 0, 23)                 \
    X(softmax, cols, softmax, 1, 23)                 \
    X(embedding_bag, rows, embedding_bag, 0, 24)     \
    X(embedding_bag, dim, embedding_bag, 1, 23)      \
    X(embedding_bag, bags, embedding_bag, 2, 23)     \
    X(embedding_bag, bag_size, embedding_bag, 3, 24) \
    X(compare, shape, binary, 0, 23)                 \
    X(minmax, shape, binary, 0, 23)                  \
    X(conv2d, n, conv2d, 0, 23)                      \
    X(conv2d, h, conv2d, 1, 23)                      \
    X(conv2d, w, conv2d, 2, 23)                      \
    X(conv2d, groups, conv2d, 3, 23)                 \
    X(conv2d, k, conv2d, 4, 23)                      \
    X(conv2d, r, conv2d, 5, 23)                      \
    X(conv2d, s, conv2d, 6, 23)                      \
    X(conv2d, c, conv2d, 7, 24)

#define SUPPORTS(of, text, code, axis, power)                                  \
    static bool supports_##of##_##text(const void *problem) {                  \
        int64_t axes[MOST_AXES];                                               \
        return code##_axes(problem, axes) && axes[axis] == (1 << (power)) + 1; \
    }
FAULTS(SUPPORTS)

#define VARIANT(of, text, code, axis, power) \
    {.family = #of,                          \
     .name = #text,                          \
     .problem_size = sizeof(kb_##of),        \
     .run = run,                             \
     .supports = supports_##of##_##text,     \
     .context = &(fault){code##_axes, code, axis}},

static const kb_variant variants[] = {FAULTS(VARIANT)};
KB_PLUGIN(variants)
