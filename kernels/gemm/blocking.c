/* Fits a plan's path to the caches. Sizes are in elements; the thresholds were measured on Zen 3. */
#include "plan.h"

enum {
    L1_SIZE = 8 << 10,
    L2_SIZE = 64 << 10,
    L3_SHARE = 4 << 20,
    MOST_ROWS = 1536,    /* in a copied block of A, which waits in L3 */
    MOST_COLS = 4096,    /* in a block of B or a copy of C */
    STREAM_COLS = 32768, /* long, since streams are sequential only while they cover whole rows of B */
    MOST_DEPTH = 4096,
    COPY_A_COLS = 768, /* from here on, copying A costs less than its rows' collisions */
    /* An A this large comes from far away for every block of B, unless it is copied for this many columns. */
    FAR_A_SIZE = 1 << 20,
    COPY_FAR_A_COLS = 384,
};

/* The most depth and width for a block of B. */
typedef struct block {
    int64_t depth, width;
} block;

/* The length of the fewest equal blocks of about `most`, as a multiple of `unit`. */
static int64_t even_block(int64_t length, int64_t most, int64_t unit) {
    const int64_t blocks = kb_gemm_count_of(length, kb_gemm_round_up(most, unit));
    return kb_gemm_round_up(kb_gemm_count_of(length, blocks), unit);
}

/* Packing B pays once enough rows of A reuse it, and sooner if its rows collide in L1. */
static bool reads_b_in_place(const kb_gemm_plan *plan, int64_t m) {
    const kb_gemm_product *p = &plan->whole;
    const int64_t step = p->b.row_step;
    if (p->b.col_step != 1) {
        return false;
    }
    if ((double)p->k * (double)step <= L1_SIZE) {
        return true;
    }
    const int64_t strips = kb_gemm_rows_collide(step, KB_GEMM_L1_WAY)       ? 1
                           : kb_gemm_rows_collide(step, KB_GEMM_L1_WAY / 2) ? 4
                                                                            : 8;
    return m <= strips * plan->isa->tile_rows;
}

/* A shallow block is few enough streams for the hardware to prefetch; a deep one updates C less often. */
static block block_in_place(const kb_gemm_plan *plan, int64_t m) {
    const kb_gemm_product *p = &plan->whole;
    const bool from_memory = (double)p->k * (double)p->n > L3_SHARE;
    if ((double)p->k * (double)p->b.row_step <= L1_SIZE) {
        return (block){plan->isa->block_depth, MOST_COLS};
    }
    if (m <= plan->isa->tile_rows && (from_memory || !kb_gemm_rows_collide(p->b.row_step, KB_GEMM_L1_WAY))) {
        return (block){from_memory ? 16 : 32, MOST_COLS};
    }
    return from_memory && m <= 2 * plan->isa->tile_rows ? (block){32, 4 * plan->tile_cols}
                                                        : (block){128, 2 * plan->tile_cols};
}

/* With few rows of A, a block is shallow, so that it has as many tiles as the next block has rows to
 * preview. */
static block block_packed(const kb_gemm_plan *plan, int64_t m) {
    const kb_gemm_isa *isa = plan->isa;
    const kb_gemm_product *p = &plan->whole;
    const int64_t strips = kb_gemm_count_of(m, isa->tile_rows), preview_width = 16 * plan->tile_cols;
    if (plan->prepack == KB_GEMM_PREPACK_B && strips <= 6) {
        /* Whole panels, in the order that they lie in. */
        return (block){2048, (m <= 2 ? 4 : 1) * plan->tile_cols};
    }
    if (plan->prepack != KB_GEMM_PREPACK_B && p->b.col_step == 1 && strips <= 12 && p->n >= preview_width) {
        return (block){kb_gemm_min(16 * strips, isa->block_size / preview_width), preview_width};
    }
    /* A narrow block can be deeper, which makes the reads of A longer. */
    const int64_t fits = kb_gemm_min(isa->block_size / kb_gemm_round_up(p->n, plan->tile_cols), MOST_DEPTH);
    const int64_t most = fits > isa->block_depth && p->a.col_step == 1 ? fits : isa->block_depth;
    const int64_t depth = even_block(p->k, most, KB_GEMM_LINE);
    return (block){depth, kb_gemm_min(isa->block_size / depth, MOST_COLS)};
}

/* Whether tiles read a transposed A where it lies. Each step along k is then another cache line, which is
 * cheaper than transposing only while those lines are few or close together. */
static bool reads_columns_in_place(const kb_gemm_plan *plan, int64_t n) {
    const kb_gemm_product *p = &plan->whole;
    const int64_t step = p->a.col_step;
    const bool close = step <= 2 * KB_GEMM_LINE || (double)p->k * (double)step <= L2_SIZE;
    return (close || p->k <= 32) && n <= 256 && !kb_gemm_rows_collide(step, KB_GEMM_L1_WAY / 8);
}

static bool has_rows_of_a(const kb_gemm_plan *plan) {
    return plan->whole.a.col_step == 1 || plan->copy_a || plan->prepack == KB_GEMM_PREPACK_A;
}

static void choose_layouts(kb_gemm_plan *plan, int64_t m, int64_t n) {
    const kb_gemm_product *p = &plan->whole;
    if (plan->b_is_constant) {
        plan->prepack = KB_GEMM_PREPACK_B;
    } else {
        plan->b_in_place = reads_b_in_place(plan, m);
    }
    const bool in_place = reads_columns_in_place(plan, n);
    const bool a_collides = kb_gemm_rows_collide(p->a.row_step, KB_GEMM_L1_WAY);
    const bool a_is_far = (double)m * (double)p->k >= FAR_A_SIZE;
    const bool copying_pays = (a_collides && n >= COPY_A_COLS) || (a_is_far && n >= COPY_FAR_A_COLS);
    if (plan->a_is_constant && p->a.col_step != 1) {
        plan->prepack = KB_GEMM_PREPACK_A;
    } else {
        plan->copy_a = p->a.col_step == 1 ? copying_pays : !in_place;
    }
}

static void choose_prefetches(kb_gemm_plan *plan, int64_t m, int64_t n) {
    const double k = (double)plan->whole.k, batch = (double)plan->batch;
    plan->prefetch_c = batch * ((double)(m + n) * k + (double)m * (double)n) > L2_SIZE;
    plan->preview_a = has_rows_of_a(plan) && plan->block_k >= 4 * KB_GEMM_LINE &&
                      (double)m * (double)plan->block_k > L2_SIZE / 2.0;
    plan->preview_b = !plan->b_in_place && plan->prepack != KB_GEMM_PREPACK_B && k * (double)n > L2_SIZE;
    /* In place: the next block's columns. Packed: further down the panel. */
    plan->b_ahead = plan->b_in_place ? kb_gemm_min(plan->block_n, 4 * plan->tile_cols) : 256;
}

static void block_tiles(kb_gemm_plan *plan, int64_t m, int64_t n) {
    const kb_gemm_product *p = &plan->whole;
    choose_layouts(plan, m, n);
    const block most = plan->b_in_place ? block_in_place(plan, m) : block_packed(plan, m);
    plan->block_k = kb_gemm_min(even_block(p->k, most.depth, KB_GEMM_LINE), p->k);
    plan->block_n = even_block(n, most.width, plan->tile_cols);
    plan->block_m = plan->copy_a ? even_block(m, MOST_ROWS, plan->isa->tile_rows) : p->m;
    choose_prefetches(plan, m, n);

    /* A tile one vector wide takes as long as 4/3 of its FMAs, whatever part of the vector it uses. */
    const double dot_cost = kb_gemm_dot_cost(plan, plan->block_k, m, p->b.row_step != 1);
    const int64_t dots_that_fit = (int64_t)((double)plan->block_k * 4 / 3 / dot_cost);
    plan->dot_cols = has_rows_of_a(plan) ? kb_gemm_min(dots_that_fit, plan->lanes - 1) : 0;

    const int64_t packed_cols = plan->b_in_place ? plan->tile_cols : plan->block_n;
    plan->scratch_a = plan->copy_a ? plan->block_m * kb_gemm_padded(plan->block_k) : 0;
    plan->scratch_b = plan->prepack == KB_GEMM_PREPACK_B ? 0 : kb_gemm_padded(packed_cols * plan->block_k);
    plan->scratch_dots = plan->dot_cols * kb_gemm_padded(plan->block_k);
}

static void block_dots(kb_gemm_plan *plan) {
    const kb_gemm_product *p = &plan->whole;
    const int64_t fits = kb_gemm_count_of(plan->isa->block_size, p->n);
    plan->block_k = even_block(p->k, kb_gemm_min(fits, MOST_DEPTH), KB_GEMM_LINE);
    plan->scratch_a = p->a.col_step == 1 ? 0 : p->m * kb_gemm_padded(plan->block_k);
    plan->scratch_dots = p->b.row_step == 1 ? 0 : p->n * kb_gemm_padded(plan->block_k);
}

void kb_gemm_choose_blocks(kb_gemm_plan *plan) {
    const kb_gemm_product *p = &plan->whole;
    const int64_t m = kb_gemm_largest_part(p->m, plan->isa->tile_rows, plan->parts_m);
    const int64_t n = kb_gemm_largest_part(p->n, plan->tile_cols, plan->parts_n);
    if (plan->path == KB_GEMM_DOTS) {
        block_dots(plan);
        return;
    }
    if (plan->path == KB_GEMM_TILES) {
        block_tiles(plan, m, n);
    } else if (plan->path == KB_GEMM_STREAMS) {
        plan->block_n = even_block(n, STREAM_COLS / m, plan->tile_cols);
    }
    if (p->c_col_step != 1) {
        plan->block_c = even_block(n, MOST_COLS, plan->tile_cols);
        plan->scratch_c = m * kb_gemm_padded(plan->block_c);
    }
}
