/* What one ISA offers to the driver. Sizes and steps are in elements. Nothing here allocates. */
#ifndef KB_GEMM_MICROKERNELS_H
#define KB_GEMM_MICROKERNELS_H

#include <stdint.h>

/* A few rows of C = alpha * A * B + beta * C, computed tile by tile from left to right. */
typedef struct kb_gemm_strip {
    int64_t rows, cols, depth; /* rows is at most tile_rows; none is 0 */
    const float *a;            /* each row is contiguous */
    int64_t a_step;
    /* B comes in panels as wide as a tile. They may be packed, or columns of a row-major matrix. */
    const float *b;
    int64_t b_step, panel_step;
    const float *b_tail; /* the last panel if it is narrower: always packed, so whole vectors can be read */
    float *c;
    int64_t c_step;
    float alpha, beta;
    int64_t b_ahead; /* how far from each load of B to prefetch */
    int64_t a_ahead; /* how far on the next strip's A lies; 0 prefetches neither A nor C */
} kb_gemm_strip;

/* The same product where A's rows and B's columns are both contiguous, so that vectors run along k. */
typedef struct kb_gemm_dots {
    int64_t rows, cols, depth; /* none is 0 */
    const float *a, *b;
    int64_t a_step, b_step; /* between rows of A; between columns of B */
    float *c;
    int64_t c_row_step, c_col_step;
    float alpha, beta;
} kb_gemm_dots;

/* A matrix whose element (i, j) is at[i * row_step + j * col_step]. One of the steps is 1. */
typedef struct kb_gemm_view {
    const float *at;
    int64_t row_step, col_step;
} kb_gemm_view;

typedef struct kb_gemm_isa {
    int64_t (*lanes)(void);
    int64_t tile_rows, tile_vectors;
    int64_t block_depth; /* a strip of A this deep stays in L1 */
    int64_t block_size;  /* a block of B with this many elements stays in L2 */

    void (*strip)(const kb_gemm_strip *strip);
    void (*dots)(const kb_gemm_dots *dots);
    /* Panels follow one another, each `depth` rows of a tile's width. The last is padded with zeros. */
    void (*pack)(const kb_gemm_view *b, int64_t depth, int64_t cols, float *panels);
    /* `from` is rows x cols, and `to` is cols x rows. */
    void (*transpose)(const float *from, int64_t from_step, int64_t rows, int64_t cols, float *to,
                      int64_t to_step);
} kb_gemm_isa;

extern const kb_gemm_isa kb_gemm_isa_scalar, kb_gemm_isa_sse42, kb_gemm_isa_avx, kb_gemm_isa_avx2,
    kb_gemm_isa_avx512, kb_gemm_isa_neon, kb_gemm_isa_sve;

#endif
