/* What the plans of gemm and conv2d share: post-ops, the choice of tile, and slices of the depth. */
#include "planning.h"

_Static_assert(sizeof(product_arguments) <= KB_GPU_MAX_ARGUMENT_BYTES, "the arguments must fit a launch");
_Static_assert((int)POST_BIAS == KB_POST_BIAS && (int)POST_RELU == KB_POST_RELU &&
                   (int)POST_PRELU == KB_POST_PRELU && (int)POST_CLIP == KB_POST_CLIP &&
                   (int)POST_GELU_TANH == KB_POST_GELU_TANH && (int)POST_GELU_ERF == KB_POST_GELU_ERF &&
                   (int)POST_SCALE == KB_POST_SCALE && KB_MAX_POST_OPS <= sizeof(uint64_t),
               "post-ops go to the device as they are");

/* A product kernel's pointers. */
enum {
    A,
    B,
    OUT,
    BIAS,
    SCALE,
    SLICES,
    POINTERS
};

enum {
    QUAD_BYTES = 16,
    /* As many as the largest tile's registers allow on one compute unit. */
    BUSY_THREADS = 512,
    /* A shorter slice would not repay the second launch. */
    LEAST_SLICE_DEPTH = 128,
    /* Starting a tile and storing it take about as long as this much depth. */
    EPILOGUE_DEPTH = 32,
};

typedef struct tile {
    int64_t side;
    double cost; /* of one multiply-add. Estimated: smaller tiles load more for each */
    const char *kernels[PRODUCT_CONV_INT8 + 1];
} tile;

static const tile tiles[] = {
    {128, 1, {"gemm_128", "conv_float_128", "conv_int8_128"}},
    {64, 1.5, {"gemm_64", "conv_float_64", "conv_int8_64"}},
    {32, 2, {"gemm_32", "conv_float_32", "conv_int8_32"}},
};

/* How a product is cut into groups of threads. */
typedef struct cut {
    const tile *tile;
    int64_t groups, slices, slice_depth;
    double time; /* of the busiest compute unit */
} cut;

/* Where the tiles are too few to fill the device, several groups share each one's depth. */
static cut cut_into(const tile *t, const kb_gpu_product *product, const kb_gpu_traits *traits) {
    const int64_t count =
        product->batches * kb_count_of(product->rows, t->side) * kb_count_of(product->cols, t->side);
    const int64_t room = traits->compute_units * BUSY_THREADS / TILE_THREADS(t->side) / count;
    const int64_t wanted = kb_max(1, kb_min(room, product->depth / LEAST_SLICE_DEPTH));
    const int64_t depth = kb_round_up(kb_count_of(product->depth, wanted), TILE_DEPTH(t->side));
    const int64_t slices = wanted > 1 ? kb_count_of(product->depth, depth) : 1;
    const int64_t turns = kb_count_of(count * slices, traits->compute_units);
    const double time = (double)turns * (double)(t->side * t->side * (depth + EPILOGUE_DEPTH)) * t->cost;
    return (cut){t, count * slices, slices, depth, time};
}

/* It has no tile if the device can run none. */
static cut choose_cut(const kb_gpu_product *product, const kb_gpu_traits *traits) {
    cut best = {0};
    for (const tile *t = tiles; t < tiles + sizeof tiles / sizeof *tiles; t++) {
        const cut next = cut_into(t, product, traits);
        const bool fits = TILE_THREADS(t->side) <= traits->largest_group &&
                          (TILE_QUADS(t->side) + 1) * (int64_t)QUAD_BYTES <= traits->local_bytes;
        best = fits && (!best.tile || next.time < best.time) ? next : best;
    }
    return best;
}

static void add_post_ops(kb_gpu_product *product, int *buffers, kb_gpu_plan *plan) {
    const kb_post_ops *post = product->post_ops;
    output_layout *out = &product->arguments.out;
    const int64_t bytes = product->channels * (int64_t)sizeof(float);
    for (int step = 0; step < post->count; step++) {
        out->post_ops |= (uint64_t)post->ops[step] << 8 * step;
        if (post->ops[step] == KB_POST_BIAS && buffers[BIAS] == KB_GPU_NO_BUFFER) {
            buffers[BIAS] = kb_gpu_add_buffer(plan, kb_gpu_dense("bias", post->bias, bytes, false));
        }
        if (post->ops[step] == KB_POST_SCALE && buffers[SCALE] == KB_GPU_NO_BUFFER) {
            buffers[SCALE] = kb_gpu_add_buffer(plan, kb_gpu_dense("scale", post->scale, bytes, false));
        }
    }
    out->prelu_slope = post->prelu_slope;
    out->clip_min = post->clip_min;
    out->clip_max = post->clip_max;
    out->zero_point = post->zero_point;
}

bool kb_gpu_plan_product(kb_gpu_product *product, const kb_gpu_traits *traits, kb_gpu_plan *plan) {
    if (product->batches > KB_GPU_MAX_INDEX || product->rows > KB_GPU_MAX_INDEX ||
        product->cols > KB_GPU_MAX_INDEX || product->depth > KB_GPU_MAX_INDEX) {
        return false;
    }
    int buffers[POINTERS] = {
        [BIAS] = KB_GPU_NO_BUFFER, [SCALE] = KB_GPU_NO_BUFFER, [SLICES] = KB_GPU_NO_BUFFER};
    buffers[A] = product->depth > 0 ? kb_gpu_add_buffer(plan, product->a) : KB_GPU_NO_BUFFER;
    buffers[B] = product->depth > 0 ? kb_gpu_add_buffer(plan, product->b) : KB_GPU_NO_BUFFER;
    buffers[OUT] = kb_gpu_add_buffer(plan, product->out);
    add_post_ops(product, buffers, plan);

    product_arguments *arguments = &product->arguments;
    arguments->batches = kb_gpu_divisor(product->batches);
    arguments->rows = kb_gpu_divisor(product->rows);
    arguments->cols = (uint32_t)product->cols;
    arguments->col_quads = kb_gpu_divisor(kb_count_of(product->cols, 4));
    arguments->depth = (uint32_t)product->depth;
    const kb_gpu_call call = {buffers, POINTERS, arguments, sizeof *arguments};
    const int64_t quads = product->batches * product->rows * arguments->col_quads.value;
    if (product->direct) {
        return quads <= KB_GPU_MAX_INDEX && kb_gpu_add_threads(plan, "conv_direct", quads, traits, &call);
    }

    const cut chosen = choose_cut(product, traits);
    const tile *t = chosen.tile;
    if (!t) {
        return false;
    }
    arguments->row_tiles = kb_gpu_divisor(kb_count_of(product->rows, t->side));
    arguments->col_tiles = kb_gpu_divisor(kb_count_of(product->cols, t->side));
    arguments->slices = (uint32_t)chosen.slices;
    arguments->slice_depth = (uint32_t)chosen.slice_depth;
    if (chosen.slices > 1) {
        buffers[SLICES] =
            kb_gpu_add_buffer(plan, kb_gpu_dense("scratch", NULL, chosen.slices * quads * QUAD_BYTES, true));
    }
    return kb_gpu_add_launch(plan, t->kernels[arguments->kind], chosen.groups, TILE_THREADS(t->side),
                             &call) &&
           (chosen.slices == 1 || kb_gpu_add_threads(plan, "join_slices", quads, traits, &call));
}
