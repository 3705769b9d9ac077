/* What one thread runs for one task, on each path but the tiled one. */
#include "plan.h"

static void scale(const kb_gemm_product *p) {
    for (int64_t i = 0; p->beta != 1 && i < p->m; i++) {
        float *row = p->c + i * p->c_row_step;
        for (int64_t j = 0; j < p->n; j++) {
            row[j] = p->beta == 0 ? 0 : p->beta * row[j];
        }
    }
}

void kb_gemm_gather_columns(const kb_gemm_isa *isa, kb_gemm_product *product, float *scratch) {
    if (product->b.row_step != 1) {
        const int64_t step = kb_gemm_padded(product->k);
        isa->transpose(product->b.at, product->b.row_step, product->k, product->n, scratch, step);
        product->b = (kb_gemm_view){scratch, 1, step};
    }
}

static void multiply_by_dots(const kb_gemm_plan *plan, const kb_gemm_product *p, float *scratch) {
    for (int64_t k = 0; k < p->k; k += plan->block_k) {
        kb_gemm_product block = *p;
        block.k = kb_gemm_min(plan->block_k, p->k - k);
        block.a = kb_gemm_view_from(p->a, 0, k);
        block.b = kb_gemm_view_from(p->b, k, 0);
        block.beta = k == 0 ? p->beta : 1;
        if (p->a.col_step != 1) {
            const int64_t step = kb_gemm_padded(block.k);
            plan->isa->transpose(block.a.at, block.a.col_step, block.k, block.m, scratch, step);
            block.a = (kb_gemm_view){scratch, step, 1};
        }
        kb_gemm_gather_columns(plan->isa, &block, scratch + plan->scratch_a);
        plan->isa->dots(&block);
    }
}

static void multiply_by_streams(const kb_gemm_plan *plan, const kb_gemm_product *p) {
    for (int64_t col = 0; col < p->n; col += plan->block_n) {
        kb_gemm_product block = *p;
        block.n = kb_gemm_min(plan->block_n, p->n - col);
        block.b.at += col;
        block.c += col;
        plan->isa->streams(&block);
    }
}

/* The paths whose vectors lie along rows of C. */
static void multiply_along_rows(const kb_gemm_plan *plan, const kb_gemm_product *p, const float *panels,
                                float *scratch) {
    if (plan->path == KB_GEMM_STREAMS) {
        multiply_by_streams(plan, p);
    } else {
        kb_gemm_multiply_by_tiles(plan, p, panels, scratch);
    }
}

/* C's columns are contiguous here, and short, so the work is done on a transposed copy. */
static void multiply_through_copy(const kb_gemm_plan *plan, const kb_gemm_product *p, const float *panels,
                                  float *scratch) {
    const int64_t width = plan->block_c;
    kb_gemm_product block = *p;
    block.c = scratch + plan->scratch_a + plan->scratch_b + plan->scratch_dots;
    block.c_row_step = kb_gemm_padded(width);
    block.c_col_step = 1;
    for (int64_t col = 0; col < p->n; col += width) {
        float *c = p->c + col * p->c_col_step;
        block.n = kb_gemm_min(width, p->n - col);
        block.b = kb_gemm_view_from(p->b, 0, col);
        if (p->beta != 0) {
            plan->isa->transpose(c, p->c_col_step, block.n, block.m, block.c, block.c_row_step);
        }
        multiply_along_rows(plan, &block, panels ? panels + col * p->k : NULL, scratch);
        plan->isa->transpose(block.c, block.c_row_step, block.m, block.n, c, p->c_col_step);
    }
}

void kb_gemm_multiply(const kb_gemm_plan *plan, const kb_gemm_product *part, const float *panels,
                      float *scratch) {
    if (plan->path == KB_GEMM_SCALE) {
        scale(part);
    } else if (plan->path == KB_GEMM_DOTS) {
        multiply_by_dots(plan, part, scratch);
    } else if (part->c_col_step == 1) {
        multiply_along_rows(plan, part, panels, scratch);
    } else {
        multiply_through_copy(plan, part, panels, scratch);
    }
}
