/* What the planners tell the kernels. The host and both dialects compile this, after a header that defines
 * the integer types. So that all lay it out alike, members have 4 or 8 bytes, and none needs padding before
 * it. */
#ifndef KB_GPU_ARGUMENTS_H
#define KB_GPU_ARGUMENTS_H

/* n / value is (n + the high half of n * multiplier) >> shift, if the top bit of n is clear. */
typedef struct divisor {
    uint32_t value, multiplier, shift;
} divisor;

typedef struct long_divisor {
    uint64_t value, multiplier, shift;
} long_divisor;

/* compare and minmax */

enum {
    BINARY_AXES = 8,
    CHUNK_BYTES = 16,
    CHUNKS_A_THREAD = 2,
};

/* The output's axes, innermost first, merged so that the operand is repeated along every other one. */
typedef struct binary_operand {
    long_divisor lengths[BINARY_AXES];
    uint64_t steps[BINARY_AXES]; /* in elements; 0 where it is repeated */
    uint32_t rank;
    uint32_t repeats_innermost;
} binary_operand;

/* A lane is an element, or half of a complex one. The masks hold the same value in each lane of 64 bits.
 * Every operator tests a == b, a < b or !(a < b). max and min give b where the test holds. */
typedef struct binary_lanes {
    uint64_t tops, lows; /* the top bit, and the others */
    uint64_t signs;      /* the top bit for signed integers, else 0 */
    uint64_t nan_gap;    /* added to a float's magnitude, this sets the top bit only for NaN */
    uint64_t not_less;   /* the top bit for !(a < b), else 0 */
    uint32_t top_bit;    /* its position */
    uint32_t floats, equality;
    uint32_t is_complex;
} binary_lanes;

typedef struct binary_arguments {
    binary_operand a, b;
    binary_lanes lanes;
    uint64_t negation; /* for ne, 1 in every byte */
    uint64_t whole_chunks;
    uint64_t flat_chunks; /* the same if both operands have rank 1, else 0 */
    uint32_t last_count;  /* elements after the whole chunks */
    uint32_t size_shift;  /* log2 of an operand's element, in bytes */
} binary_arguments;

/* gemm and conv2d
 *
 * Both are batches of products: a (rows x depth) times b (depth x cols). A unit of an operand is an element,
 * or four int8 channels that lie together. In registers and local memory each unit takes one 32-bit word, and
 * a quad is four words. Steps and offsets count units, or in the output, elements. */

enum {
    PRODUCT_GEMM,
    PRODUCT_CONV_FLOAT,
    PRODUCT_CONV_INT8,
};

/* Tiles are square. In one step along the depth, each thread fetches one quad of each operand. */
#define TILE_THREADS(side) ((side) == 32 ? 64 : 256)
#define TILE_DEPTH(side) (4 * TILE_THREADS(side) / (side))
/* The extra quad puts words that are four apart along the depth 16 banks apart. */
#define TILE_PITCH(side) ((side) / 4 + 1)
/* Two buffers for each operand. */
#define TILE_QUADS(side) (4 * TILE_DEPTH(side) * TILE_PITCH(side))

/* An operand of gemm. Its lines are the rows of a, or the columns of b. */
typedef struct matrix_layout {
    uint32_t batch_step;
    uint32_t line_step, depth_step;
    uint32_t along_depth; /* the depth is contiguous; else the lines are */
    uint32_t wide;        /* every whole quad is aligned */
} matrix_layout;

/* The height or the width of a convolution. The source is x, or backward, y. Backward, the output's pixels
 * fall into phases by their remainder by the stride, and a phase meets only every `tap_gap`th tap. Forward
 * there is one phase. Place p of a phase is the output's pixel phase + p * out_stride. */
typedef struct conv_axis {
    divisor places, phases;
    uint32_t source_length, source_step;
    uint32_t out_length, out_stride, out_step;
    uint32_t stride, taps, weight_step;
    divisor tap_gap;
    int32_t tap_distance; /* in the source, between a phase's taps */
    int32_t dilation, pad;
} conv_axis;

/* A batch is a group and a phase, a row is a pixel, and a column is one of the group's output channels. The
 * depth runs over quads of source channels and over taps: down outermost, then `middle`, then `inner`. */
typedef struct conv_layout {
    conv_axis down, across;
    divisor inner, middle;
    uint32_t taps_innermost;
    uint32_t backward;
    uint32_t channels; /* units of the source, in a group */
    divisor outputs;   /* channels of the output, in a group */
    uint32_t image_step, channel_step;
    uint32_t weight_group_step, weight_output_step, weight_channel_step;
    uint32_t narrow; /* a unit is an f16 or a single int8 */
    uint32_t source_wide, weights_wide;
} conv_layout;

/* As kb_post_op. */
enum {
    POST_BIAS = 1,
    POST_RELU,
    POST_PRELU,
    POST_CLIP,
    POST_GELU_TANH,
    POST_GELU_ERF,
    POST_SCALE,
};

/* Channel c lies at (c >> block_shift) * block_step, plus its remaining bits. */
typedef struct output_layout {
    uint64_t post_ops;   /* a byte each, with the first lowest */
    uint64_t batch_step; /* for conv2d, between images */
    uint32_t row_step;   /* for gemm */
    uint32_t block_shift, block_step;
    uint32_t bytes;      /* of an element */
    uint32_t wide;       /* every whole quad of columns is contiguous and aligned */
    uint32_t along_rows; /* neighbouring threads should store neighbouring rows */
    float alpha, beta, prelu_slope, clip_min, clip_max;
    int32_t zero_point;
} output_layout;

typedef struct product_arguments {
    output_layout out;
    matrix_layout a, b;
    conv_layout conv;
    uint32_t kind; /* tile kernels have it built in */
    uint32_t depth;
    divisor rows, batches;
    uint32_t cols;
    divisor col_quads, row_tiles, col_tiles;
    /* With several slices of the depth, tiles leave their sums in scratch memory for join_slices. */
    uint32_t slices, slice_depth;
} product_arguments;

#endif
