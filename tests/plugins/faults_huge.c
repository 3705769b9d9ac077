/* Plain f32 kernels for dense tensors, which form an offset or a count in 32 bits. They are right only for
 * the forms that the sweep's huge cases have. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kbench.h"

/* A compiler may widen arithmetic in int, but not this. */
typedef int64_t narrowing(int64_t value);

static int64_t whole(int64_t value) {
    return value;
}

static int64_t in_int(int64_t value) {
    return (int32_t)(uint32_t)value;
}

static int64_t in_unsigned(int64_t value) {
    return (uint32_t)value;
}

typedef struct fault {
    narrowing *input, *output;
    bool copies;
    bool within_image; /* only that part of an input's offset is narrowed */
} fault;

static bool conv2d_supports(const void *problem) {
    const kb_conv2d *p = problem;
    return p->dtype == KB_F32 && p->layout == KB_NHWC && !p->backward && p->r == 1 && p->stride_h > 1;
}

static bool conv2d_supports_long_output(const void *problem) {
    const kb_conv2d *p = problem;
    return p->dtype == KB_F32 && p->layout == KB_NHWC && !p->backward && p->r == 1 && p->k > p->c;
}

/* From the last image, so that a wrong offset shows at once. */
static int conv2d(const void *problem, void *state) {
    const kb_conv2d *p = problem;
    const fault *self = state;
    const float *weights = p->weights, *x = p->x;
    const size_t bytes = (size_t)(p->n * p->h * p->w * p->c) * sizeof *x;
    float *copy = self->copies ? malloc(bytes) : NULL;
    x = self->copies ? memcpy(copy, x, bytes) : x; // NOLINT(clang-analyzer-core.NonNullParamChecker)
    for (int64_t at = p->n * p->ho * p->wo; at-- > 0;) {
        const int64_t image = at / p->wo / p->ho * p->h * p->w * p->c;
        const int64_t inside = (at / p->wo % p->ho * p->stride_h * p->w + at % p->wo * p->stride_w) * p->c;
        const float *pixel =
            x + (self->within_image ? image + self->input(inside) : self->input(image + inside));
        for (int64_t k = 0; k < p->k; k++) {
            float sum = 0;
            for (int64_t c = 0; c < p->c; c++) {
                sum += pixel[c] * weights[k * p->c + c];
            }
            ((float *)p->y)[self->output(at * p->k) + k] = sum;
        }
    }
    free(copy);
    return KB_OK;
}

static bool embedding_bag_supports(const void *problem) {
    const kb_embedding_bag *p = problem;
    return p->dtype == KB_F32 && p->index_type == KB_S32 && !p->weighting && !p->mean &&
           p->row_stride == p->dim;
}

static int embedding_bag(const void *problem, void *state) {
    const kb_embedding_bag *p = problem;
    const fault *self = state;
    const int32_t *indices = p->indices, *offsets = p->offsets;
    memset(p->out, 0, (size_t)(p->bags * p->dim) * sizeof *p->out);
    for (int64_t at = 0; at < p->bags * p->dim; at++) {
        for (int32_t i = offsets[at / p->dim]; i < offsets[at / p->dim + 1]; i++) {
            p->out[at] += ((const float *)p->table)[self->input(indices[i] * p->dim) + at % p->dim];
        }
    }
    return KB_OK;
}

static int refuse_workspace(const void *problem, void **state) {
    const kb_embedding_bag *p = problem;
    (void)state;
    return p->rows * p->dim > 1 << 30 ? KB_NO_MEMORY : KB_OK;
}

/* Not from the heap, and it stops a little past the limit, to spare the machine. */
static int map_workspace(const void *problem, void **state) {
    const kb_embedding_bag *p = problem;
    const size_t part = 64 << 20, bytes = (size_t)(p->rows * p->dim) * sizeof(float);
    (void)state;
    for (size_t done = 0; done < bytes && bytes > 16 * part; done += part) {
        if (done == 20 * part) {
            pause();
        }
        void *copy = mmap(NULL, part, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(copy, part, MADV_HUGEPAGE);
        memset(copy, 1, part);
    }
    return KB_OK;
}

/* Like a loop whose 32-bit counter never reaches the end. */
static int never_end(const void *problem, void *state) {
    const kb_embedding_bag *p = problem;
    if (in_int(p->rows * p->dim) != p->rows * p->dim) {
        pause();
    }
    return embedding_bag(problem, state);
}

static bool binary_supports(const void *problem) {
    const kb_binary *p = problem;
    return p->dtype == KB_U8 && p->rank == 1 && (p->op == KB_OP_LT || p->op == KB_OP_MIN);
}

static int binary(const void *problem, void *state) {
    const kb_binary *p = problem;
    const fault *self = state;
    const uint8_t *restrict a = p->a, *restrict b = p->b;
    uint8_t *restrict out = p->out;
    const bool compares = p->op == KB_OP_LT;
    const int64_t count = self->output(p->shape[0]);
    for (int64_t i = 0; i < count; i++) {
        out[i] = compares ? a[i] < b[i] : a[i] < b[i] ? a[i] : b[i];
    }
    return KB_OK;
}

static bool rows_supports(const void *problem) {
    const kb_binary *p = problem;
    return p->dtype == KB_U8 && p->rank == 2 && p->op == KB_OP_LT;
}

static int rows(const void *problem, void *state) {
    const kb_binary *p = problem;
    const fault *self = state;
    const uint8_t *a = p->a, *b = p->b;
    for (int64_t row = p->shape[0]; row-- > 0;) {
        uint8_t *out = (uint8_t *)p->out + self->output(row * p->shape[1]);
        for (int64_t i = 0; i < p->shape[1]; i++) {
            out[i] = a[row * p->shape[1] + i] < b[i];
        }
    }
    return KB_OK;
}

#define VARIANT(of, text, kernel, takes, ...)                                                           \
    {                                                                                                   \
        .family = #of, .name = text, .problem_size = sizeof(kb_##of), .run = kernel, .supports = takes, \
        .context = &(fault) {                                                                           \
            __VA_ARGS__                                                                                 \
        }                                                                                               \
    }

#define PREPARING(function)                                                                     \
    {                                                                                           \
        .family = "embedding_bag", .name = #function, .problem_size = sizeof(kb_embedding_bag), \
        .run = embedding_bag, .supports = embedding_bag_supports, .prepare = (function),        \
        .context = &(fault) {                                                                   \
            whole, whole, false, false                                                          \
        }                                                                                       \
    }

static const kb_variant variants[] = {
    PREPARING(refuse_workspace),
    PREPARING(map_workspace),
    VARIANT(embedding_bag, "never_end", never_end, embedding_bag_supports, whole, whole, false, false),
    VARIANT(conv2d, "right", conv2d, conv2d_supports, whole, whole, false, false),
    VARIANT(conv2d, "copies_its_input", conv2d, conv2d_supports, whole, whole, true, false),
    VARIANT(conv2d, "input_in_int", conv2d, conv2d_supports, in_int, whole, false, false),
    VARIANT(conv2d, "input_in_unsigned", conv2d, conv2d_supports, in_unsigned, whole, false, false),
    VARIANT(conv2d, "pixel_in_int", conv2d, conv2d_supports, in_int, whole, false, true),
    VARIANT(conv2d, "output_in_int", conv2d, conv2d_supports_long_output, whole, in_int, false, false),
    VARIANT(embedding_bag, "right", embedding_bag, embedding_bag_supports, whole, whole, false, false),
    VARIANT(embedding_bag, "input_in_int", embedding_bag, embedding_bag_supports, in_int, whole, false,
            false),
    VARIANT(embedding_bag, "input_in_unsigned", embedding_bag, embedding_bag_supports, in_unsigned, whole,
            false, false),
    VARIANT(compare, "count_in_int", binary, binary_supports, whole, in_int, false, false),
    VARIANT(compare, "row_in_int", rows, rows_supports, whole, in_int, false, false),
    VARIANT(minmax, "count_in_int", binary, binary_supports, whole, in_int, false, false),
};
KB_PLUGIN(variants)
