/* Offers the tiles and packers of the step that simd/dot.h selects. */
#ifndef KB_GEMM_TILES_H
#define KB_GEMM_TILES_H

#include "template.h"
#ifdef KB_DOT_F32
#include "strip_f32.h"
#else
#include "pack_narrow.h"
#include "strip_narrow.h"
#endif

/* A function for each height, so that each gets its own register allocation and its name in a profile. */
#define DEFINE_STRIP(name, rows)         \
    static void name(kb_gemm_strip *s) { \
        multiply_strip(rows, s);         \
    }
DEFINE_STRIP(strip_of_1, 1)
DEFINE_STRIP(strip_of_2, 2)
DEFINE_STRIP(strip_of_3, 3)
DEFINE_STRIP(strip_of_4, 4)
DEFINE_STRIP(strip_of_5, 5)
DEFINE_STRIP(strip_of_6, 6)

static void any_strip(kb_gemm_strip *s) {
    static void (*const by_height[KB_TILE_ROWS])(kb_gemm_strip *) = {strip_of_1, strip_of_2, strip_of_3,
                                                                     strip_of_4, strip_of_5, strip_of_6};
    by_height[s->rows - 1](s);
}

#ifndef KB_DOT_FLOATS
/* A shift makes each sum too large by what a row of shifted zeros gives. Either shift turns 0 into 0x80. */
static void find_unshift(const void *panels, int64_t panel_step, int64_t steps, int64_t cols,
                         uint32_t *unshift) {
    kb_dot_a zeros[KB_DOT_GROUP];
    memset(zeros, 0x80, sizeof zeros);
    const kb_dot_a *const row[KB_TILE_ROWS] = {zeros};
    for (int64_t col = 0; col < cols; col += KB_TILE_COLS) {
        const kb_dot_b *b = (const kb_dot_b *)panels + col / KB_TILE_COLS * panel_step;
        KB_TILE_DECLARE(sums);
        for (int64_t step = 0; step < steps; step++) {
            kb_tile_step(1, KB_TILE_VECTORS, sums, row, 0, b + step * PACKED_STEP);
        }
        kb_tile_settle(1, KB_TILE_VECTORS, sums);
        KB_EACH (v, KB_TILE_VECTORS, KB_TILE_VECTORS) {
            kb_vsum_store(unshift + col + v * kb_vf_lanes(),
                          kb_vsum_mul(*sums[0][v], kb_vsum_set(UINT32_MAX)));
        }
    }
    kb_simd_leave();
}
#endif

static int64_t lanes(void) {
    return kb_vf_lanes();
}

const kb_gemm_tiles KB_WITH_DOT(kb_gemm_tiles) = {
    .lanes = lanes,
    .tile_rows = KB_TILE_ROWS,
    .tile_vectors = KB_TILE_VECTORS,
    .group = KB_DOT_GROUP,
    .a_type = KB_DOT_A_TYPE,
    .b_type = KB_DOT_B_TYPE,
    .block_depth = BLOCK_ROW_BYTES / sizeof(kb_dot_a),
    .block_size = BLOCK_BYTES / sizeof(kb_dot_b),
    .strip = any_strip,
    .pack_a = KB_WITH_DOT(kb_gemm_pack_a),
    .pack_b = KB_WITH_DOT(kb_gemm_pack_b),
#ifndef KB_DOT_FLOATS
    .find_unshift = sizeof(kb_dot_a) == 1 ? find_unshift : NULL,
#endif
};

#endif
