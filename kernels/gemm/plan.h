/* How one problem is computed. `prepare` decides all of it, so `run` only follows. */
#ifndef KB_GEMM_PLAN_H
#define KB_GEMM_PLAN_H

#include "kbench.h"
#include "microkernels.h"

/* C = alpha * A * B + beta * C. Since C' = B' * A', A here may be the problem's B. */
typedef struct kb_gemm_product {
    int64_t m, n, k;
    kb_gemm_view a, b;
    float *c;
    int64_t c_row_step, c_col_step;
    float alpha, beta;
    const float *panels; /* all of B if `prepare` packed it, from this product's first column on */
} kb_gemm_product;

typedef enum kb_gemm_path {
    KB_GEMM_NOTHING, /* C is empty */
    KB_GEMM_SCALE,   /* only beta * C */
    KB_GEMM_TILES,
    KB_GEMM_DOTS,
} kb_gemm_path;

/* The operand that `prepare` copies into a better layout. */
typedef enum kb_gemm_prepack {
    KB_GEMM_PREPACK_NONE,
    KB_GEMM_PREPACK_A, /* into contiguous rows */
    KB_GEMM_PREPACK_B, /* into panels */
} kb_gemm_prepack;

typedef struct kb_gemm_plan {
    const kb_gemm_isa *isa;
    int64_t lanes, tile_cols;

    kb_gemm_product whole; /* the batch's first */
    int64_t batch, batch_step_a, batch_step_b, batch_step_c;
    bool a_is_constant, b_is_constant;

    kb_gemm_path path;
    kb_gemm_prepack prepack;
    bool b_in_place; /* tiles read B where it lies */
    bool in_l1;      /* too small to prefetch for */
    int64_t block_m, block_n, block_k;

    /* Each C is cut into parts_m x parts_n tasks, which share nothing that is written. */
    int threads;
    int64_t parts_m, parts_n;
    int64_t scratch_a, scratch_b, scratch_c; /* elements for each thread, in whole cache lines */
} kb_gemm_plan;

void kb_gemm_make_plan(const kb_gemm_isa *isa, const kb_gemm *problem, kb_gemm_plan *plan);

/* One task, on one thread. */
void kb_gemm_multiply(const kb_gemm_plan *plan, const kb_gemm_product *part, float *scratch);

static inline int64_t kb_gemm_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t kb_gemm_count_of(int64_t length, int64_t unit) {
    return (length + unit - 1) / unit;
}

static inline int64_t kb_gemm_round_up(int64_t length, int64_t unit) {
    return kb_gemm_count_of(length, unit) * unit;
}

/* A step between copied rows: an odd number of cache lines, which spreads the rows over all cache sets. */
static inline int64_t kb_gemm_padded(int64_t length) {
    return kb_gemm_round_up(length, 16) | 16;
}

static inline kb_gemm_view kb_gemm_view_from(kb_gemm_view view, int64_t row, int64_t col) {
    view.at += row * view.row_step + col * view.col_step;
    return view;
}

#endif
