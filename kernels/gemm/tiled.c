/* The cache-blocking loops around the main microkernel. A block of B stays in L2 while strips of A, each
 * in L1, pass over it, so C is walked along its rows. */
#include <string.h>

#include "plan.h"

typedef struct job {
    const kb_gemm_plan *plan;
    const kb_gemm_product *product;
    const float *panels;
    float *scratch;
    int64_t tiled_cols; /* the rest are done by dot products */

    /* The current block. */
    int64_t row, rows, k, col;
    kb_gemm_view a;
    kb_gemm_strip strip;
} job;

static void fetch_a(job *j) {
    const kb_gemm_view a = kb_gemm_view_from(j->product->a, j->row, j->k);
    const int64_t depth = j->strip.depth, step = kb_gemm_padded(depth);
    j->a = j->plan->copy_a ? (kb_gemm_view){j->scratch, step, 1} : a;
    if (j->plan->copy_a && a.col_step != 1) {
        j->plan->isa->transpose(a.at, a.col_step, depth, j->rows, j->scratch, step);
    } else if (j->plan->copy_a) {
        for (int64_t i = 0; i < j->rows; i++) {
            memcpy(j->scratch + i * step, a.at + i * a.row_step, (size_t)depth * sizeof(float));
        }
    }
}

/* Whether whole vectors from the block's last panel stay within B's elements: those lanes that pass the end
 * of a row must fall in later rows, not in a gap. They are computed on and never stored. */
static bool tail_is_readable(const job *j, int64_t tail_cols) {
    const kb_gemm_plan *plan = j->plan;
    const int64_t step = j->product->b.row_step, rows_after = j->product->k - j->k - j->strip.depth;
    return (step == plan->whole.n && rows_after * step >= plan->lanes) || tail_cols % plan->lanes == 0;
}

static void fetch_b(job *j) {
    const kb_gemm_plan *plan = j->plan;
    const kb_gemm_view b = kb_gemm_view_from(j->product->b, j->k, j->col);
    kb_gemm_strip *strip = &j->strip;
    const int64_t tail_cols = strip->cols % plan->tile_cols, full_cols = strip->cols - tail_cols;
    float *scratch = j->scratch + plan->scratch_a;
    if (plan->b_in_place) {
        strip->b = b.at;
        strip->b_step = b.row_step;
        strip->panel_step = plan->tile_cols;
        strip->b_tail = b.at + full_cols;
        strip->tail_step = b.row_step;
        if (tail_cols > 0 && !tail_is_readable(j, tail_cols)) {
            strip->b_tail = scratch;
            strip->tail_step = plan->tile_cols;
            const kb_gemm_view tail = kb_gemm_view_from(b, 0, full_cols);
            plan->isa->pack(&tail, strip->depth, tail_cols, scratch);
        }
        return;
    }
    const int64_t panel_depth = j->panels ? j->product->k : strip->depth;
    if (j->panels) {
        strip->b = j->panels + j->col * panel_depth + j->k * plan->tile_cols;
    } else {
        plan->isa->pack(&b, strip->depth, strip->cols, scratch);
        strip->b = scratch;
    }
    strip->b_step = strip->tail_step = plan->tile_cols;
    strip->panel_step = panel_depth * plan->tile_cols;
    strip->b_tail = tail_cols > 0 ? strip->b + full_cols * panel_depth : NULL;
}

static kb_gemm_preview preview_of(const float *at, int64_t step, int64_t rows, int64_t length,
                                  int64_t depth) {
    const int64_t size = sizeof *at;
    /* Half a line more, for rows that start within one. */
    const int64_t pace = kb_gemm_count_of((length + KB_GEMM_LINE / 2) * size, depth);
    return (kb_gemm_preview){(uintptr_t)at, rows, step * size, kb_gemm_min(pace, KB_GEMM_LINE * size)};
}

/* The block of B that is read after the current one. */
static kb_gemm_preview preview_next_b(const job *j) {
    const kb_gemm_plan *plan = j->plan;
    const bool wraps = j->col + plan->block_n >= j->tiled_cols;
    const int64_t k = wraps ? j->k + plan->block_k : j->k, col = wraps ? 0 : j->col + plan->block_n;
    if (!plan->preview_b || k >= j->product->k) {
        return (kb_gemm_preview){0};
    }
    const kb_gemm_view b = kb_gemm_view_from(j->product->b, k, col);
    const int64_t depth = kb_gemm_min(plan->block_k, j->product->k - k);
    const int64_t cols = kb_gemm_min(plan->block_n, j->tiled_cols - col);
    return b.col_step == 1 ? preview_of(b.at, b.row_step, depth, cols, j->strip.depth)
                           : preview_of(b.at, b.col_step, cols, depth, j->strip.depth);
}

/* The product for the columns after the tiled ones, still without rows. */
static kb_gemm_product leftover_columns(const job *j) {
    kb_gemm_product rest = *j->product;
    rest.n -= j->tiled_cols;
    rest.k = j->strip.depth;
    rest.b = kb_gemm_view_from(rest.b, j->k, j->tiled_cols);
    rest.beta = j->strip.beta;
    kb_gemm_gather_columns(j->plan->isa, &rest, j->scratch + j->plan->scratch_a + j->plan->scratch_b);
    return rest;
}

/* `rest` is NULL, or leftover columns, to do while each strip of A is in L1. */
static void multiply_block(job *j, kb_gemm_product *rest) {
    const kb_gemm_isa *isa = j->plan->isa;
    kb_gemm_strip *strip = &j->strip;
    for (int64_t row = 0; row < j->rows; row += strip->rows) {
        /* Low strips are slow, so the last two share what is left. */
        const int64_t left = j->rows - row, most = isa->tile_rows;
        strip->rows = left <= most ? left : left < 2 * most ? (left + 1) / 2 : most;
        strip->a = kb_gemm_view_from(j->a, row, 0);
        strip->c = j->product->c + (j->row + row) * strip->c_step + j->col;
        strip->next_a.rows_left = 0;
        if (j->plan->preview_a && left > most) {
            const float *next = strip->a.at + strip->rows * j->a.row_step;
            strip->next_a = preview_of(next, j->a.row_step, most, strip->depth, strip->depth);
        }
        isa->strip(strip);
        if (rest) {
            rest->m = strip->rows;
            rest->a = strip->a;
            rest->c = strip->c + strip->cols;
            isa->dots(rest);
        }
    }
}

static void multiply_block_of_a(job *j) {
    for (j->col = 0; j->col < j->tiled_cols; j->col += j->strip.cols) {
        j->strip.cols = kb_gemm_min(j->plan->block_n, j->tiled_cols - j->col);
        j->strip.next_b = preview_next_b(j);
        fetch_b(j);
        if (j->col + j->strip.cols == j->tiled_cols && j->tiled_cols < j->product->n) {
            kb_gemm_product rest = leftover_columns(j);
            multiply_block(j, &rest);
        } else {
            multiply_block(j, NULL);
        }
    }
}

void kb_gemm_multiply_by_tiles(const kb_gemm_plan *plan, const kb_gemm_product *part, const float *panels,
                               float *scratch) {
    const int64_t leftover = part->n % plan->tile_cols;
    job j; /* not cleared: that would take as long as a tiny product */
    j.plan = plan;
    j.product = part;
    j.panels = panels;
    j.scratch = scratch;
    j.tiled_cols = leftover <= plan->dot_cols && leftover < part->n ? part->n - leftover : part->n;
    j.strip.c_step = part->c_row_step;
    j.strip.alpha = part->alpha;
    j.strip.b_ahead = plan->b_ahead;
    j.strip.prefetch_c = plan->prefetch_c;
    for (j.row = 0; j.row < part->m; j.row += j.rows) {
        j.rows = kb_gemm_min(plan->block_m, part->m - j.row);
        for (j.k = 0; j.k < part->k; j.k += j.strip.depth) {
            j.strip.depth = kb_gemm_min(plan->block_k, part->k - j.k);
            j.strip.beta = j.k == 0 ? part->beta : 1;
            fetch_a(&j);
            multiply_block_of_a(&j);
        }
    }
}
