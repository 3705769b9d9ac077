/* How one problem is computed. `prepare` decides all of it, so `run` only follows. */
#ifndef KB_GEMM_PLAN_H
#define KB_GEMM_PLAN_H

#include "kbench.h"
#include "microkernels.h"

typedef enum kb_gemm_path {
    KB_GEMM_NOTHING, /* C is empty */
    KB_GEMM_SCALE,   /* only beta * C */
    KB_GEMM_TILES,
    KB_GEMM_STREAMS,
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

    /* The batch's first. Since C' = B' * A', its A may be the problem's B. */
    kb_gemm_product whole;
    int64_t batch, batch_step_a, batch_step_b, batch_step_c;
    bool a_is_constant, b_is_constant;

    kb_gemm_path path;
    kb_gemm_prepack prepack;
    int64_t block_m, block_n, block_k;
    int64_t block_c; /* columns of C that are transposed at a time, if its rows are not contiguous */

    /* For KB_GEMM_TILES only. */
    bool copy_a;     /* into contiguous rows that don't collide in L1, a block at a time */
    bool b_in_place; /* tiles read B where it lies */
    bool prefetch_c, preview_a, preview_b;
    int64_t b_ahead;
    int64_t dot_cols; /* up to this many columns after the last full panel are done by dot products */

    /* Each C is cut into parts_m x parts_n tasks, which share nothing that is written. */
    int threads;
    int64_t parts_m, parts_n;
    int64_t scratch_a, scratch_b, scratch_dots, scratch_c; /* elements for each thread, in whole lines */
} kb_gemm_plan;

void kb_gemm_make_plan(const kb_gemm_isa *isa, const kb_gemm *problem, kb_gemm_plan *plan);

/* The part of making a plan that fits its path to the caches. */
void kb_gemm_choose_blocks(kb_gemm_plan *plan);

/* One task, on one thread. `panels` is NULL, or B as `prepare` packed it, from this part's first column. */
void kb_gemm_multiply(const kb_gemm_plan *plan, const kb_gemm_product *part, const float *panels,
                      float *scratch);
/* The same for KB_GEMM_TILES, where rows of C are contiguous. */
void kb_gemm_multiply_by_tiles(const kb_gemm_plan *plan, const kb_gemm_product *part, const float *panels,
                               float *scratch);
/* Makes the columns of B contiguous, by a copy in `scratch` unless they are. */
void kb_gemm_gather_columns(const kb_gemm_isa *isa, kb_gemm_product *product, float *scratch);

static inline int64_t kb_gemm_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t kb_gemm_count_of(int64_t length, int64_t unit) {
    return (length + unit - 1) / unit;
}

static inline int64_t kb_gemm_round_up(int64_t length, int64_t unit) {
    return kb_gemm_count_of(length, unit) * unit;
}

/* The length of the first of `parts` nearly equal parts, which are multiples of `unit`. */
static inline int64_t kb_gemm_largest_part(int64_t length, int64_t unit, int64_t parts) {
    return kb_gemm_min(kb_gemm_count_of(kb_gemm_count_of(length, unit), parts) * unit, length);
}

/* The time that dot products take for one element of C, in vector FMAs. They run slower than tiles and
 * add up their lanes, and `rows` rows share the work of gathering B's column, unless it is contiguous. */
static inline double kb_gemm_dot_cost(const kb_gemm_plan *plan, int64_t depth, int64_t rows, bool gathers) {
    const double gathering = gathers ? 2 * (double)depth / (double)rows : 0;
    return 1.15 * (double)kb_gemm_count_of(depth, plan->lanes) + 9 + gathering;
}

/* Addresses this many elements apart compete for one set of L1. */
enum {
    KB_GEMM_L1_WAY = 1 << 10
};

/* Whether neighbouring rows start at almost the same place within `period`. */
static inline bool kb_gemm_rows_collide(int64_t step, int64_t period) {
    const int64_t slack = KB_GEMM_LINE / 4;
    return step > slack && (step % period + slack) % period <= 2 * slack;
}

/* A step between copied rows: an odd number of cache lines, which spreads the rows over all cache sets. */
static inline int64_t kb_gemm_padded(int64_t length) {
    return kb_gemm_round_up(length, KB_GEMM_LINE) | KB_GEMM_LINE;
}

static inline kb_gemm_view kb_gemm_view_from(kb_gemm_view view, int64_t row, int64_t col) {
    view.at += row * view.row_step + col * view.col_step;
    return view;
}

#endif
