/* Tiles for f32 and f16 with too few output channels to fill a vector, such as the gradient of a first
 * layer. Their vectors run along the input channels, so a group is a vector's lanes. */
#include "microkernels.h"
#include "simd/convert_one.h"
#include "simd/dot_tile.h"

enum {
    PIXELS = 3, /* in a tile: half a strip */
    COLS = 4,
};

KB_INLINE float *floats_of(const kb_conv_addresses *pixels, int64_t repeat, int64_t row) {
    return (float *)(pixels->at[row] + repeat * pixels->advance);
}

/* Rows past the strip's last repeat it, and aren't stored. */
KB_INLINE void multiply_tile(int cols, const kb_conv_strip *s, int64_t repeat, int64_t row, int64_t col) {
    const int64_t rows = s->rows - row, lanes = kb_vf_lanes();
    const char *const panel = s->panels + col / COLS * s->panel_step;
    const float *inputs[PIXELS];
    KB_EACH (i, PIXELS, PIXELS) {
        inputs[i] = kb_tile_opaque(floats_of(&s->inputs, repeat, i < rows ? row + i : row));
    }
    KB_TILE_DECLARE(sums);
    for (const kb_conv_segment *at = s->segments; at < s->segments + s->segment_count; at++) {
        const float *b = (const float *)(panel + at->weights);
        for (int64_t k = at->input, end = k + s->depth; k < end; k += lanes, b += COLS * lanes) {
            KB_EACH (j, cols, COLS) {
                const kb_vf weights = kb_vf_load(b + j * lanes);
                KB_EACH (i, PIXELS, PIXELS) {
                    *sums[i][j] = kb_vf_fma(kb_vf_load(inputs[i] + k), weights, *sums[i][j]);
                }
            }
        }
    }
    KB_EACH (i, rows, PIXELS) {
        KB_EACH (j, cols, COLS) {
            const float sum = kb_vf_sum(*sums[i][j]);
            floats_of(&s->sums, repeat, row + i)[col + j] =
                s->adds ? sum + floats_of(&s->earlier, repeat, row + i)[col + j] : sum;
        }
    }
}

static void multiply_panel(const kb_conv_strip *s, int64_t repeat, int64_t col) {
    const int64_t cols = s->vectors - col < COLS ? s->vectors - col : COLS;
    for (int64_t row = 0; row < s->rows; row += PIXELS) {
        KB_EACH (fewer, COLS, COLS) {
            if (cols == fewer + 1) {
                multiply_tile(fewer + 1, s, repeat, row, col);
            }
        }
    }
}

static void multiply_strip(kb_conv_strip *s) {
    for (int64_t repeat = 0; repeat < s->repeats; repeat++) {
        for (int64_t col = 0; col < s->vectors; col += COLS) {
            multiply_panel(s, repeat, col);
        }
    }
    kb_simd_leave();
}

/* The depth is whole groups. */
static void pack_weights(const kb_gemm_view *b, int64_t depth, int64_t cols, void *panels,
                         int64_t panel_step) {
    const int64_t lanes = kb_vf_lanes();
    for (int64_t col = 0; col < cols; col++) {
        float *const to = (float *)panels + col / COLS * panel_step + col % COLS * lanes;
        for (int64_t k = 0; k < depth; k++) {
            const void *const from = kb_gemm_view_from(*b, k, col).at;
            to[k / lanes * lanes * COLS + k % lanes] =
                b->type == KB_F16 ? kb_load_one_as(KB_F16, from) : *(const float *)from;
        }
    }
    kb_simd_leave();
}

static kb_conv_tile_shape shape(void) {
    return (kb_conv_tile_shape){.lanes = 1, .cols = COLS, .group = kb_vf_lanes()};
}

const kb_conv_tiles KB_WITH_ISA(kb_conv_tiles_narrow) = {
    .shape = shape,
    .block_bytes = 160 << 10,
    .input_type = KB_F32,
    .weight_type = KB_F32,
    .strip = multiply_strip,
    .pack_inputs = KB_WITH_DOT(kb_gemm_pack_a),
    .pack_weights = pack_weights,
};
