/* The cache-blocking loops around the main microkernel. A block of B stays in L2 while strips of A, each
 * in L1, pass over it, so C is walked along its rows. */
#include "plan.h"

enum {
    TRANSPOSED_ROWS = 32, /* finished together where they become columns of C, so as to write whole lines */
};

typedef struct job {
    const kb_gemm_plan *plan;
    const kb_gemm_task *task;
    const kb_gemm_product *product;
    int64_t tiled_cols; /* the rest are done by dot products */

    /* The current block. */
    int64_t row, rows, k, depth, col;
    kb_gemm_view a;
    kb_gemm_strip strip;
} job;

/* A division is a good part of a tiny product's time, and all but some SVE widths are powers of 2. */
static int64_t remainder_of(int64_t length, int64_t width) {
    return (width & (width - 1)) == 0 ? length & (width - 1) : length % width;
}

static kb_gemm_view copy_rows(const job *j, const kb_gemm_view *a, int64_t rows) {
    const kb_gemm_tiles *tiles = j->plan->tiles;
    const int64_t step = kb_gemm_padded(j->depth, tiles->a_type);
    tiles->pack_a(a, rows, j->depth, j->task->scratch, step);
    return (kb_gemm_view){j->task->scratch, step, 1, tiles->a_type};
}

/* Whether whole vectors from the block's last panel stay within B's elements: those lanes that pass the end
 * of a row must fall in later rows, not in a gap. They are computed on and never stored. */
static bool tail_is_readable(const job *j, int64_t tail_cols) {
    const kb_gemm_plan *plan = j->plan;
    const int64_t step = j->product->b.row_step, rows_after = j->product->k - j->k - j->depth;
    const bool by_vectors = j->product->b.type == KB_F32; /* other tiles read whole panels */
    return by_vectors && ((step == plan->whole.n && rows_after * step >= plan->lanes) ||
                          remainder_of(tail_cols, plan->lanes) == 0);
}

static void point_at_b(job *j) {
    const kb_gemm_plan *plan = j->plan;
    const kb_gemm_view b = kb_gemm_view_from(j->product->b, j->k, j->col);
    kb_gemm_strip *strip = &j->strip;
    const int64_t tail_cols = remainder_of(strip->cols, plan->tile_cols);
    const kb_gemm_view tail = kb_gemm_view_from(b, 0, strip->cols - tail_cols);
    strip->b = b.at;
    strip->b_step = b.row_step;
    strip->panel_step = plan->tile_cols;
    strip->b_tail = tail.at;
    strip->tail_step = b.row_step;
    if (tail_cols > 0 && !tail_is_readable(j, tail_cols)) {
        char *scratch = j->task->scratch + plan->scratch_b;
        plan->tiles->pack_b(&tail, j->depth, tail_cols, scratch, 0);
        strip->b_tail = scratch;
        strip->tail_step = plan->tile_cols;
    }
}

static void fetch_panels(job *j) {
    const kb_gemm_plan *plan = j->plan;
    const kb_gemm_tiles *tiles = plan->tiles;
    const kb_gemm_task *task = j->task;
    kb_gemm_strip *strip = &j->strip;
    const int64_t size = kb_gemm_size_of(tiles->b_type),
                  tail_cols = remainder_of(strip->cols, plan->tile_cols);
    const int64_t panel_depth = task->panels ? plan->packed_depth : strip->steps * tiles->group;
    strip->b_step = strip->tail_step = plan->tile_cols;
    strip->panel_step = panel_depth * plan->tile_cols;
    if (task->panels) {
        strip->b = task->panels + (j->col * panel_depth + j->k * plan->tile_cols) * size;
        /* It is for all of k. */
        strip->unshift = task->unshift && j->k == 0 ? task->unshift + j->col : NULL;
    } else {
        const kb_gemm_view b = kb_gemm_view_from(j->product->b, j->k, j->col);
        char *panels = task->scratch + plan->scratch_b;
        tiles->pack_b(&b, j->depth, strip->cols, panels, strip->panel_step);
        strip->b = panels;
        if (plan->shifts_a) {
            void *unshift = task->scratch + plan->scratch_unshift;
            tiles->find_unshift(panels, strip->panel_step, strip->steps, strip->cols, unshift);
            strip->unshift = unshift;
        }
    }
    strip->b_tail =
        tail_cols > 0 ? (const char *)strip->b + (strip->cols - tail_cols) * panel_depth * size : NULL;
}

/* `lines` has contiguous rows. */
static kb_gemm_preview preview_of(kb_gemm_view lines, int64_t rows, int64_t length, int64_t steps) {
    const int64_t size = kb_gemm_size_of(lines.type);
    /* Half a line more, for rows that start within one. */
    const int64_t pace = kb_count_of(length * size + KB_GEMM_LINE_BYTES / 2, steps);
    return (kb_gemm_preview){(uintptr_t)lines.at, rows, lines.row_step * size,
                             kb_min(pace, KB_GEMM_LINE_BYTES)};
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
    const int64_t depth = kb_min(plan->block_k, j->product->k - k);
    const int64_t cols = kb_min(plan->block_n, j->tiled_cols - col);
    return b.col_step == 1 ? preview_of(b, depth, cols, j->strip.steps)
                           : preview_of(kb_gemm_transposed(b), cols, depth, j->strip.steps);
}

/* The product for the columns after the tiled ones, still without rows. */
static kb_gemm_product leftover_columns(const job *j) {
    kb_gemm_product rest = *j->product;
    rest.n -= j->tiled_cols;
    rest.k = j->depth;
    rest.b = kb_gemm_view_from(rest.b, j->k, j->tiled_cols);
    rest.beta = j->strip.beta;
    kb_gemm_gather_columns(j->plan, &rest, j->task->scratch + j->plan->scratch_dots);
    return rest;
}

/* `rest` is NULL, or leftover columns, to do while each strip of A is in L1. */
static void multiply_strip(job *j, int64_t row, kb_gemm_product *rest) {
    const kb_gemm_plan *plan = j->plan;
    kb_gemm_strip *strip = &j->strip;
    strip->a = kb_gemm_view_from(j->a, row, 0);
    strip->c = kb_gemm_word_at(j->product->c, (j->row + row) * strip->c_step + j->col);
    strip->next_a.rows_left = 0;
    if (plan->preview_a && row + strip->rows < j->rows) {
        const kb_gemm_view next = kb_gemm_view_from(strip->a, strip->rows, 0);
        strip->next_a = preview_of(next, plan->tiles->tile_rows, j->depth, strip->steps);
    }
    if (plan->copy_a == KB_GEMM_COPY_STRIPS) {
        strip->a = copy_rows(j, &strip->a, strip->rows);
    }
    plan->tiles->strip(strip);
    if (rest) {
        rest->m = strip->rows;
        rest->a = strip->a;
        rest->c = kb_gemm_word_at(strip->c, strip->cols);
        plan->method->thin->dots(rest);
    }
}

static void multiply_block(job *j, kb_gemm_product *rest) {
    const kb_gemm_plan *plan = j->plan;
    const bool finishes = kb_gemm_must_finish(plan) && j->k + j->depth == j->product->k;
    const int64_t most = plan->tiles->tile_rows, together = plan->whole.c_col_step == 1 ? 1 : TRANSPOSED_ROWS;
    for (int64_t row = 0, finished = 0; row < j->rows;) {
        /* Low strips are slow, so the last two share what is left. */
        const int64_t left = j->rows - row;
        j->strip.rows = left <= most ? left : left < 2 * most ? (left + 1) / 2 : most;
        multiply_strip(j, row, rest);
        row += j->strip.rows;
        if (finishes && (row - finished >= together || row == j->rows)) {
            const int64_t rows = row == j->rows ? row - finished : (row - finished) / together * together;
            kb_gemm_finish(plan, j->task, j->row + finished, j->col, rows,
                           j->strip.cols + (rest ? rest->n : 0));
            finished += rows;
        }
    }
}

static void multiply_block_of_a(job *j) {
    j->a = kb_gemm_view_from(j->product->a, j->row, j->k);
    if (j->plan->copy_a == KB_GEMM_COPY_BLOCKS) {
        j->a = copy_rows(j, &j->a, j->rows);
    }
    for (j->col = 0; j->col < j->tiled_cols; j->col += j->strip.cols) {
        j->strip.cols = kb_min(j->plan->block_n, j->tiled_cols - j->col);
        j->strip.next_b = preview_next_b(j);
        if (j->plan->b_in_place) {
            point_at_b(j);
        } else {
            fetch_panels(j);
        }
        if (j->col + j->strip.cols == j->tiled_cols && j->tiled_cols < j->product->n) {
            kb_gemm_product rest = leftover_columns(j);
            multiply_block(j, &rest);
        } else {
            multiply_block(j, NULL);
        }
    }
}

void kb_gemm_multiply_by_tiles(const kb_gemm_plan *plan, const kb_gemm_task *task) {
    const kb_gemm_product *part = &task->product;
    const int64_t leftover = remainder_of(part->n, plan->tile_cols), group = plan->tiles->group;
    job j; /* not cleared: that would take as long as a tiny product */
    j.plan = plan;
    j.task = task;
    j.product = part;
    j.tiled_cols = leftover <= plan->dot_cols && leftover < part->n ? part->n - leftover : part->n;
    j.strip.unshift = NULL;
    j.strip.c_step = part->c_row_step;
    j.strip.alpha = part->alpha;
    j.strip.b_ahead = plan->b_ahead;
    j.strip.prefetch_c = plan->prefetch_c;
    for (j.row = 0; j.row < part->m; j.row += j.rows) {
        j.rows = kb_min(plan->block_m, part->m - j.row);
        for (j.k = 0; j.k < part->k; j.k += j.depth) {
            j.depth = kb_min(plan->block_k, part->k - j.k);
            j.strip.steps = group == 1 ? j.depth : kb_count_of(j.depth, group);
            j.strip.beta = j.k == 0 ? part->beta : 1;
            multiply_block_of_a(&j);
        }
    }
}
