/* The cache-blocking loops that one thread runs around the microkernels. */
#include "plan.h"

static void scale(const kb_gemm_product *p) {
    for (int64_t i = 0; p->beta != 1 && i < p->m; i++) {
        float *row = p->c + i * p->c_row_step;
        for (int64_t j = 0; j < p->n; j++) {
            row[j] = p->beta == 0 ? 0 : p->beta * row[j];
        }
    }
}

static void multiply_by_dots(const kb_gemm_plan *plan, const kb_gemm_product *p, float *scratch) {
    for (int64_t k = 0; k < p->k; k += plan->block_k) {
        kb_gemm_dots dots = {
            .rows = p->m,
            .cols = p->n,
            .depth = kb_gemm_min(plan->block_k, p->k - k),
            .a = p->a.at + k,
            .b = p->b.at + k * p->b.row_step,
            .a_step = p->a.row_step,
            .b_step = p->b.col_step,
            .c = p->c,
            .c_row_step = p->c_row_step,
            .c_col_step = p->c_col_step,
            .alpha = p->alpha,
            .beta = k == 0 ? p->beta : 1,
        };
        if (p->b.row_step != 1) {
            dots.b_step = kb_gemm_padded(dots.depth);
            plan->isa->transpose(dots.b, p->b.row_step, dots.depth, dots.cols, scratch, dots.b_step);
            dots.b = scratch;
        }
        plan->isa->dots(&dots);
    }
}

/* Points `strip` at the block of B that starts at (k, col), packing whatever has to be. */
static void fetch_b(const kb_gemm_plan *plan, const kb_gemm_product *p, int64_t k, int64_t col,
                    float *scratch, kb_gemm_strip *strip) {
    const int64_t full_cols = strip->cols - strip->cols % plan->tile_cols;
    const kb_gemm_view b = kb_gemm_view_from(p->b, k, col);
    if (plan->b_in_place) {
        strip->b = b.at;
        strip->b_step = b.row_step;
        strip->panel_step = plan->tile_cols;
        strip->b_tail = scratch;
        strip->b_ahead = 64;
        if (full_cols < strip->cols) {
            const kb_gemm_view tail = kb_gemm_view_from(b, 0, full_cols);
            plan->isa->pack(&tail, strip->depth, strip->cols - full_cols, scratch);
        }
        return;
    }
    strip->b_step = plan->tile_cols;
    strip->b_ahead = 16 * plan->tile_cols;
    if (p->panels) {
        strip->b = p->panels + col * p->k + k * plan->tile_cols;
        strip->panel_step = p->k * plan->tile_cols;
        strip->b_tail = strip->b + full_cols * p->k;
    } else {
        plan->isa->pack(&b, strip->depth, strip->cols, scratch);
        strip->b = scratch;
        strip->panel_step = strip->depth * plan->tile_cols;
        strip->b_tail = scratch + full_cols * strip->depth;
    }
}

/* Runs one block of B, which stays in L2, past every strip of A. */
static void multiply_block(const kb_gemm_plan *plan, int64_t rows, const float *a, float *c,
                           kb_gemm_strip *strip) {
    const int64_t most = plan->isa->tile_rows;
    for (int64_t row = 0; row < rows; row += strip->rows) {
        /* Low strips are slow, so the last two share what is left. */
        const int64_t left = rows - row;
        strip->rows = left <= most ? left : left < 2 * most ? (left + 1) / 2 : most;
        strip->a = a + row * strip->a_step;
        strip->c = c + row * strip->c_step;
        strip->a_ahead = plan->in_l1 ? 0 : strip->rows * strip->a_step;
        plan->isa->strip(strip);
    }
}

/* C's rows are contiguous here. */
static void multiply_by_tiles(const kb_gemm_plan *plan, const kb_gemm_product *p, float *scratch) {
    kb_gemm_strip strip;
    strip.c_step = p->c_row_step;
    strip.alpha = p->alpha;
    for (int64_t row = 0; row < p->m; row += plan->block_m) {
        const int64_t rows = kb_gemm_min(plan->block_m, p->m - row);
        for (int64_t k = 0; k < p->k; k += plan->block_k) {
            kb_gemm_view a = kb_gemm_view_from(p->a, row, k);
            strip.depth = kb_gemm_min(plan->block_k, p->k - k);
            strip.beta = k == 0 ? p->beta : 1;
            if (a.col_step != 1) {
                const int64_t step = kb_gemm_padded(strip.depth);
                plan->isa->transpose(a.at, a.col_step, strip.depth, rows, scratch, step);
                a = (kb_gemm_view){scratch, step, 1};
            }
            strip.a_step = a.row_step;
            for (int64_t col = 0; col < p->n; col += plan->block_n) {
                strip.cols = kb_gemm_min(plan->block_n, p->n - col);
                fetch_b(plan, p, k, col, scratch + plan->scratch_a, &strip);
                multiply_block(plan, rows, a.at, p->c + row * p->c_row_step + col, &strip);
            }
        }
    }
}

/* C's columns are contiguous here, and short, so tiles work on a transposed copy. */
static void multiply_through_copy(const kb_gemm_plan *plan, const kb_gemm_product *p, float *scratch) {
    kb_gemm_product block = *p;
    block.c = scratch + plan->scratch_a + plan->scratch_b;
    block.c_row_step = kb_gemm_padded(plan->block_n);
    block.c_col_step = 1;
    for (int64_t col = 0; col < p->n; col += plan->block_n) {
        float *c = p->c + col * p->c_col_step;
        block.n = kb_gemm_min(plan->block_n, p->n - col);
        block.b = kb_gemm_view_from(p->b, 0, col);
        block.panels = p->panels ? p->panels + col * p->k : NULL;
        if (p->beta != 0) {
            plan->isa->transpose(c, p->c_col_step, block.n, block.m, block.c, block.c_row_step);
        }
        multiply_by_tiles(plan, &block, scratch);
        plan->isa->transpose(block.c, block.c_row_step, block.m, block.n, c, p->c_col_step);
    }
}

void kb_gemm_multiply(const kb_gemm_plan *plan, const kb_gemm_product *part, float *scratch) {
    if (plan->path == KB_GEMM_SCALE) {
        scale(part);
    } else if (plan->path == KB_GEMM_DOTS) {
        multiply_by_dots(plan, part, scratch);
    } else if (part->c_col_step == 1) {
        multiply_by_tiles(plan, part, scratch);
    } else {
        multiply_through_copy(plan, part, scratch);
    }
}
