/* Fits a plan's path to the caches. Caches are in words, other sizes in elements; the thresholds were
 * measured on Zen 3. */
#include "plan.h"

enum {
    L1_SIZE = 8 << 10,
    L2_SIZE = 64 << 10,
    L3_SHARE = 4 << 20,
    MOST_ROWS = 1536,    /* in a copied block of A, which waits in L3 */
    MOST_COLS = 4096,    /* in a block of B, or of sums in scratch */
    MOST_SUMS = 1 << 20, /* in scratch */
    DOT_SUMS = 4 << 10,  /* dot products finish them all at once, so they must fit L1 */
    NARROW_ROWS = 48,    /* up to here, widening B for each strip costs less than the memory that it saves */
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
    const int64_t blocks = kb_count_of(length, kb_round_up(most, unit));
    return kb_round_up(kb_count_of(length, blocks), unit);
}

static double words_in(const kb_gemm_view *view, int64_t rows, int64_t cols) {
    return (double)rows * (double)cols * (double)kb_gemm_size_of(view->type) / KB_GEMM_WORD;
}

/* Packing B pays once enough rows of A reuse it, and sooner if its rows collide in L1. */
static bool reads_b_in_place(const kb_gemm_plan *plan, int64_t m) {
    const kb_gemm_product *p = &plan->whole;
    if (p->b.col_step != 1 || p->b.type != plan->tiles->b_type || plan->tiles->group != 1) {
        return false;
    }
    if (words_in(&p->b, p->k, p->b.row_step) <= L1_SIZE) {
        return true;
    }
    const int64_t strips = kb_gemm_rows_collide(&p->b, KB_GEMM_L1_WAY)       ? 1
                           : kb_gemm_rows_collide(&p->b, KB_GEMM_L1_WAY / 2) ? 4
                                                                             : 8;
    return m <= strips * plan->tiles->tile_rows;
}

/* A shallow block is few enough streams for the hardware to prefetch; a deep one updates C less often. */
static block block_in_place(const kb_gemm_plan *plan, int64_t m) {
    const kb_gemm_product *p = &plan->whole;
    const bool from_memory = words_in(&p->b, p->k, p->n) > L3_SHARE;
    const bool is_one_stream = p->b.row_step <= KB_GEMM_LINE;
    if (words_in(&p->b, p->k, p->b.row_step) <= L1_SIZE || is_one_stream) {
        return (block){plan->tiles->block_depth, MOST_COLS};
    }
    if (m <= plan->tiles->tile_rows && (from_memory || !kb_gemm_rows_collide(&p->b, KB_GEMM_L1_WAY))) {
        return (block){from_memory ? 16 : 32, MOST_COLS};
    }
    return from_memory && m <= 2 * plan->tiles->tile_rows ? (block){32, 4 * plan->tile_cols}
                                                          : (block){128, 2 * plan->tile_cols};
}

/* With few rows of A, a block is shallow, so that it has as many tiles as the next block has rows to
 * preview. */
static block block_packed(const kb_gemm_plan *plan, int64_t m) {
    const kb_gemm_tiles *tiles = plan->tiles;
    const kb_gemm_product *p = &plan->whole;
    const int64_t strips = kb_count_of(m, tiles->tile_rows);
    const int64_t tiles_across = 16 * KB_GEMM_WORD / kb_gemm_size_of(tiles->b_type);
    const int64_t preview_width = tiles_across * plan->tile_cols;
    if (plan->prepack == KB_GEMM_PREPACK_B && strips <= 6) {
        /* Whole panels, in the order that they lie in. */
        return (block){8 * tiles->block_depth, (m <= 2 ? 4 : 1) * plan->tile_cols};
    }
    if (plan->prepack != KB_GEMM_PREPACK_B && p->b.col_step == 1 && strips <= 12 && p->n >= preview_width) {
        return (block){kb_min(tiles_across * strips, tiles->block_size / preview_width), preview_width};
    }
    /* A narrow block can be deeper, which makes the reads of A longer. */
    const int64_t fits = kb_min(tiles->block_size / kb_round_up(p->n, plan->tile_cols), MOST_DEPTH);
    const int64_t most = fits > tiles->block_depth && p->a.col_step == 1 ? fits : tiles->block_depth;
    const int64_t depth = even_block(p->k, most, KB_GEMM_LINE);
    return (block){depth, kb_min(tiles->block_size / depth, MOST_COLS)};
}

/* Whether tiles read a transposed A where it lies. Each step along k is then another cache line, which is
 * cheaper than transposing only while those lines are few or close together. */
static bool reads_columns_in_place(const kb_gemm_plan *plan, int64_t n) {
    const kb_gemm_product *p = &plan->whole;
    const kb_gemm_view columns = kb_gemm_transposed(p->a);
    const int64_t step = p->a.col_step;
    const bool close = step <= 2 * KB_GEMM_LINE || (double)p->k * (double)step <= L2_SIZE;
    return (close || p->k <= 32) && n <= 256 && !kb_gemm_rows_collide(&columns, KB_GEMM_L1_WAY / 8);
}

static bool has_rows_of_a(const kb_gemm_plan *plan) {
    return plan->whole.a.col_step == 1 || plan->copy_a != KB_GEMM_COPY_NEVER ||
           plan->prepack == KB_GEMM_PREPACK_A;
}

static bool copies_a(const kb_gemm_plan *plan, int64_t m, int64_t n) {
    const kb_gemm_product *p = &plan->whole;
    if (p->a.type != plan->tiles->a_type || p->k % plan->tiles->group != 0) {
        return true;
    }
    if (p->a.col_step != 1) {
        return p->a.type != KB_F32 || !reads_columns_in_place(plan, n);
    }
    const bool a_collides = kb_gemm_rows_collide(&p->a, KB_GEMM_L1_WAY);
    const bool a_is_far = words_in(&p->a, m, p->k) >= FAR_A_SIZE;
    return (a_collides && n >= COPY_A_COLS) || (a_is_far && n >= COPY_FAR_A_COLS);
}

static void choose_layouts(kb_gemm_plan *plan, int64_t m, int64_t n) {
    const kb_gemm_product *p = &plan->whole;
    const bool b_is_small = (double)plan->batch * words_in(&p->b, p->k, n) <= L2_SIZE / 2.0;
    if (m <= (b_is_small ? NARROW_ROWS / 4 : NARROW_ROWS) && plan->method->narrow_tiles) {
        plan->tiles = plan->method->narrow_tiles;
    }
    plan->packed_depth = kb_round_up(p->k, plan->tiles->group);
    plan->shifts_a = plan->tiles->find_unshift && plan->tiles->a_type != p->a.type;
    if (plan->b_is_constant) {
        plan->prepack = KB_GEMM_PREPACK_B;
    } else {
        plan->b_in_place = reads_b_in_place(plan, m);
    }
    if (plan->a_is_constant && p->a.col_step != 1) {
        plan->prepack = KB_GEMM_PREPACK_A;
    } else if (copies_a(plan, m, n)) {
        plan->copy_a = KB_GEMM_COPY_BLOCKS;
    }
}

static void choose_prefetches(kb_gemm_plan *plan, int64_t m, int64_t n) {
    const double k = (double)plan->whole.k, batch = (double)plan->batch;
    plan->prefetch_c = batch * ((double)(m + n) * k + (double)m * (double)n) > L2_SIZE;
    plan->preview_a = has_rows_of_a(plan) && plan->block_k >= 4 * KB_GEMM_LINE &&
                      (double)m * (double)plan->block_k > L2_SIZE / 2.0;
    plan->preview_b = !plan->b_in_place && plan->prepack != KB_GEMM_PREPACK_B && k * (double)n > L2_SIZE;
    /* In place: the next block's columns. Packed: further down the panel. */
    plan->b_ahead = plan->b_in_place
                        ? kb_min(plan->block_n, 4 * plan->tile_cols) * kb_gemm_size_of(plan->tiles->b_type)
                        : KB_GEMM_PANEL_AHEAD;
}

/* The bytes of `rows` copied rows. */
static int64_t bytes_of(int64_t rows, int64_t length, kb_dtype type) {
    return rows * kb_gemm_padded(length, type) * kb_gemm_size_of(type);
}

/* Returns how many rows of A its copy holds. */
static int64_t block_rows(kb_gemm_plan *plan, int64_t m, int64_t n) {
    const kb_gemm_product *p = &plan->whole;
    const kb_gemm_tiles *tiles = plan->tiles;
    plan->block_m = p->m;
    if (plan->copy_a == KB_GEMM_COPY_NEVER) {
        return 0;
    }
    if (p->a.type != KB_F32 && p->a.col_step == 1 && n <= 2 * plan->block_n && m > NARROW_ROWS) {
        plan->copy_a = KB_GEMM_COPY_STRIPS;
        return tiles->tile_rows;
    }
    const int64_t most = kb_min(MOST_ROWS, MOST_ROWS * 2 * tiles->block_depth / plan->block_k);
    plan->block_m = even_block(m, most, tiles->tile_rows);
    return plan->block_m;
}

static void block_tiles(kb_gemm_plan *plan, int64_t m, int64_t n) {
    const kb_gemm_product *p = &plan->whole;
    choose_layouts(plan, m, n);
    const kb_gemm_tiles *tiles = plan->tiles;
    const block most = plan->b_in_place ? block_in_place(plan, m) : block_packed(plan, m);
    plan->block_k = kb_min(even_block(p->k, most.depth, KB_GEMM_LINE), plan->packed_depth);
    plan->block_n = even_block(n, most.width, plan->tile_cols);
    const int64_t copied_rows = block_rows(plan, m, n);
    choose_prefetches(plan, m, n);

    if (p->a.type == KB_F32 && has_rows_of_a(plan)) {
        /* A tile one vector wide takes as long as 4/3 of its FMAs, whatever part of the vector it uses. */
        const double dot_cost = kb_gemm_dot_cost(plan, plan->block_k, m, p->b.row_step != 1);
        plan->dot_cols = kb_min((int64_t)((double)plan->block_k * 4 / 3 / dot_cost), plan->lanes - 1);
    }

    const int64_t packed_cols = plan->b_in_place ? plan->tile_cols : plan->block_n;
    const bool packs_b = plan->prepack != KB_GEMM_PREPACK_B;
    plan->scratch_b = bytes_of(copied_rows, plan->block_k, tiles->a_type);
    plan->scratch_unshift = plan->scratch_b + bytes_of(packs_b, packed_cols * plan->block_k, tiles->b_type);
    plan->scratch_dots = plan->scratch_unshift + bytes_of(packs_b && plan->shifts_a, packed_cols, KB_S32);
    plan->scratch_sums = plan->scratch_dots + bytes_of(plan->dot_cols, plan->block_k, KB_F32);
}

static void block_dots(kb_gemm_plan *plan) {
    const kb_gemm_product *p = &plan->whole;
    const kb_dtype b_type = plan->method->thin->dots_b_type;
    const int64_t fits = kb_count_of(plan->tiles->block_size, p->n);
    plan->block_k = even_block(p->k, kb_min(fits, MOST_DEPTH), KB_GEMM_LINE);
    plan->scratch_dots = p->a.col_step == 1 ? 0 : bytes_of(p->m, plan->block_k, KB_F32);
    const bool gathers = p->b.row_step != 1 || p->b.type != b_type;
    plan->scratch_sums = plan->scratch_dots + (gathers ? bytes_of(p->n, plan->block_k, b_type) : 0);
}

/* Sums stay in C if its elements are words, in an order that the path can write and the epilogue can follow.
 */
static void place_sums(kb_gemm_plan *plan, int64_t m, int64_t n) {
    const bool by_dots = plan->path == KB_GEMM_DOTS;
    if (by_dots && plan->has_epilogue) {
        plan->sums_n = n;
        plan->sums_m = even_block(m, kb_count_of(DOT_SUMS, n), plan->tiles->tile_rows);
    } else if (kb_gemm_size_of(plan->out_type) != KB_GEMM_WORD || (plan->whole.c_col_step != 1 && !by_dots)) {
        /* Each rectangle packs A and B anew, so with many rows, it is about square. */
        plan->sums_m = even_block(m, MOST_ROWS, plan->tiles->tile_rows);
        const int64_t most =
            plan->path == KB_GEMM_STREAMS && plan->has_epilogue ? STREAM_COLS / m : MOST_COLS;
        plan->sums_n = even_block(n, kb_min(most, MOST_SUMS / plan->sums_m), plan->tile_cols);
    }
}

void kb_gemm_choose_blocks(kb_gemm_plan *plan) {
    const kb_gemm_product *p = &plan->whole;
    int64_t m = kb_gemm_largest_part(p->m, plan->tiles->tile_rows, plan->parts_m);
    int64_t n = kb_gemm_largest_part(p->n, plan->tile_cols, plan->parts_n);
    place_sums(plan, m, n);
    if (plan->sums_m > 0) {
        m = kb_min(m, plan->sums_m);
        n = kb_min(n, plan->sums_n);
    }
    if (plan->path == KB_GEMM_DOTS) {
        block_dots(plan);
    } else if (plan->path == KB_GEMM_TILES) {
        block_tiles(plan, m, n);
    } else if (plan->path == KB_GEMM_STREAMS) {
        plan->block_n = even_block(n, STREAM_COLS / m, plan->tile_cols);
    }
    plan->scratch_size = plan->scratch_sums + (plan->sums_m > 0 ? bytes_of(m, n, KB_F32) : 0);
}
