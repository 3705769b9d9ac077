/* What one ISA offers to the driver. Sizes and steps are in elements. Nothing here allocates. */
#ifndef KB_GEMM_MICROKERNELS_H
#define KB_GEMM_MICROKERNELS_H

#include <stdbool.h>
#include <stdint.h>

enum {
    KB_GEMM_LINE = 16, /* elements in a cache line */
    KB_GEMM_STREAM_ROWS = 4,
};

/* A matrix whose element (i, j) is at[i * row_step + j * col_step]. One of the steps is 1. */
typedef struct kb_gemm_view {
    const float *at;
    int64_t row_step, col_step;
} kb_gemm_view;

/* C = alpha * A * B + beta * C. Microkernels get no size of 0. */
typedef struct kb_gemm_product {
    int64_t m, n, k;
    kb_gemm_view a, b;
    float *c;
    int64_t c_row_step, c_col_step;
    float alpha, beta;
} kb_gemm_product;

/* Rows that will be needed soon. A tile prefetches one of them, a little at each step along k, so that
 * waiting for memory overlaps arithmetic. */
typedef struct kb_gemm_preview {
    uintptr_t row; /* an integer, since it may pass the end of the tensor */
    int64_t rows_left;
    int64_t step, pace; /* in bytes: between rows; for each step along k */
} kb_gemm_preview;

/* A few rows of C = alpha * A * B + beta * C, computed tile by tile from left to right. */
typedef struct kb_gemm_strip {
    int64_t rows, cols, depth; /* rows is at most tile_rows; none is 0 */
    kb_gemm_view a;
    /* B comes in panels as wide as a tile. They may be packed, or columns of a row-major matrix. */
    const float *b;
    int64_t b_step, panel_step;
    const float *b_tail; /* the last panel, if it is narrower; it is read in whole vectors */
    int64_t tail_step;
    float *c;
    int64_t c_step;
    float alpha, beta;
    int64_t b_ahead; /* how far from each load of B to prefetch */
    bool prefetch_c;
    kb_gemm_preview next_a, next_b;
} kb_gemm_strip;

typedef struct kb_gemm_isa {
    int64_t (*lanes)(void);
    int64_t tile_rows, tile_vectors;
    int64_t block_depth; /* a strip of A this deep stays in L1 */
    int64_t block_size;  /* a block of B with this many elements stays in L2 */

    /* Uses up the previews. */
    void (*strip)(kb_gemm_strip *strip);
    /* For m up to KB_GEMM_STREAM_ROWS. Rows of B and C are contiguous. */
    void (*streams)(const kb_gemm_product *product);
    /* For a small n. Rows of A and columns of B are contiguous. */
    void (*dots)(const kb_gemm_product *product);
    /* Panels follow one another, each `depth` rows of a tile's width. The last is padded with zeros. */
    void (*pack)(const kb_gemm_view *b, int64_t depth, int64_t cols, float *panels);
    /* `from` is rows x cols, and `to` is cols x rows. */
    void (*transpose)(const float *from, int64_t from_step, int64_t rows, int64_t cols, float *to,
                      int64_t to_step);
} kb_gemm_isa;

extern const kb_gemm_isa kb_gemm_isa_scalar, kb_gemm_isa_sse42, kb_gemm_isa_avx, kb_gemm_isa_avx2,
    kb_gemm_isa_avx512, kb_gemm_isa_neon, kb_gemm_isa_sve;

#endif
