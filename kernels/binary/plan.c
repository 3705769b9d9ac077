#include "plan.h"
#include "kbench/sizes.h"

/* Bytes are those of one full operand, unless they are of all tensors. */
enum {
    PIECE_BYTES = 64 << 10,  /* a second pass, for the rows' tails, finds them in L2 */
    THREAD_BYTES = 32 << 10, /* less isn't worth waking a thread for */
    PERIOD_BYTES = 1 << 10,  /* shorter lines spend too long on starting */
    STRIPS_BYTES = 32 << 10, /* of all tensors: walking down columns pays only within L1 */
    SHARING_ROWS = 8,        /* in a piece, if they meet the same row */
    LONG_ROW_BLOCKS = 4,     /* a row's last block overlaps the one before, which here wastes under a fifth */
    FETCH_OUT_BYTES = 2 << 20, /* of all tensors: beyond L2 */

    STREAM_BYTES = 16 << 20, /* of all tensors: beyond this, little of the output would stay in L3 */
    READ_STREAMS = 4,        /* one core gets the most from main memory with about this many */
    SLICE_BYTES = 256,       /* longer turns lose that gain */
    PIECES_A_THREAD = 4,     /* streams need long pieces */
    STAGGER_BYTES = 4 << 10, /* added to those, so that their quarters lie in different cache sets */
};

/* Drops axes of length 1, and joins neighbours that broadcast alike. Returns the number of outputs. */
static int64_t merge_axes(const kb_binary *problem, kb_binary_plan *plan) {
    int64_t count = 1;
    for (int i = 0; i < problem->rank; i++) {
        kb_binary_axis axis = {problem->shape[i],
                               {problem->a_strides[i] * plan->size, problem->b_strides[i] * plan->size}};
        count *= axis.length;
        if (axis.length == 1) {
            continue;
        }
        const kb_binary_axis *outer = plan->rank ? &plan->axes[plan->rank - 1] : NULL;
        if (outer && !outer->steps[0] == !axis.steps[0] && !outer->steps[1] == !axis.steps[1]) {
            axis.length *= outer->length;
            plan->rank--;
        }
        plan->axes[plan->rank++] = axis;
    }
    if (plan->rank == 0) {
        plan->axes[plan->rank++] = (kb_binary_axis){1, {plan->size, plan->size}};
    }
    return count;
}

static bool is_dense(const kb_binary_axis *axis) {
    return axis->steps[0] && axis->steps[1];
}

/* The fewest rows of this length that fill whole blocks and whole cache lines of the output. */
static int64_t rows_to_fill(const kb_binary_plan *plan, int64_t length) {
    int64_t rows = 1;
    while (rows * length % plan->block || rows * length * plan->out_size % KB_BINARY_LINE_BYTES) {
        rows++;
    }
    return rows;
}

/* Cuts the axis into pieces of up to `bytes`, and of a multiple of `unit` places if that many fit. */
static void cut_axis(kb_binary_plan *plan, kb_binary_path path, int axis, int64_t bytes, int64_t unit) {
    const int64_t most = kb_max(1, bytes / plan->size / plan->inner), length = plan->axes[axis].length;
    plan->path = path;
    plan->cut = axis;
    plan->chunk = length <= most ? length : most < unit ? most : most / unit * unit;
    plan->chunks = (length - 1) / plan->chunk + 1;
    plan->pieces = plan->chunks;
    for (int i = 0; i < axis; i++) {
        plan->pieces *= plan->axes[i].length;
    }
}

static void cut_into_tiles(kb_binary_plan *plan) {
    int axis = plan->rank - 2;
    while (axis > 0 && plan->axes[axis].length <= KB_BINARY_TILE_BYTES / plan->size / plan->inner) {
        plan->inner *= plan->axes[axis--].length;
    }
    cut_axis(plan, KB_BINARY_TILES, axis, KB_BINARY_TILE_BYTES, rows_to_fill(plan, plan->inner));
}

static void cut_into_periods(kb_binary_plan *plan) {
    const int64_t row_bytes = plan->inner * plan->size;
    int64_t rows = kb_min(rows_to_fill(plan, plan->inner), KB_BINARY_TILE_BYTES / row_bytes);
    rows *= kb_max(1, (plan->streams ? KB_BINARY_TILE_BYTES : PERIOD_BYTES) / (rows * row_bytes));
    plan->period = rows * plan->inner;
    cut_axis(plan, KB_BINARY_PERIODS, plan->rank - 2, plan->piece_bytes, rows * plan->ways);
}

static void choose_path(kb_binary_plan *plan) {
    const int last = plan->rank - 1;
    const int64_t length = plan->axes[last].length;
    /* However long a repeated row is, several others should meet each part of it while that is in L1. */
    const int64_t sharing = last > 0 && is_dense(&plan->axes[last])
                                ? kb_min(SHARING_ROWS, plan->axes[last - 1].length / plan->threads)
                                : 0;
    if (sharing > 1 && sharing * length * plan->size > plan->piece_bytes) {
        plan->piece_bytes = sharing * length * plan->size;
    }
    if (last == 0 || length > plan->piece_bytes / plan->size) {
        plan->inner = 1;
        cut_axis(plan, KB_BINARY_RUNS, last, plan->piece_bytes, plan->unit);
        return;
    }
    plan->inner = length;
    const bool repeats_one_row = is_dense(&plan->axes[last]) &&
                                 plan->axes[last - 1].length > KB_BINARY_TILE_BYTES / plan->size / length;
    const bool too_short_to_stream = plan->streams && length * plan->out_size < KB_BINARY_STREAMED_ROW_BYTES;
    if (!(repeats_one_row && too_short_to_stream) &&
        (length % plan->block == 0 || length >= LONG_ROW_BLOCKS * plan->block)) {
        cut_axis(plan, KB_BINARY_ROWS, last - 1, too_short_to_stream ? PIECE_BYTES : plan->piece_bytes,
                 plan->ways);
    } else if (repeats_one_row) {
        cut_into_periods(plan);
    } else {
        cut_into_tiles(plan);
    }
}

static void swap_operands(kb_binary_plan *plan) {
    static const kb_binary_op mirrors[] = {
        [KB_OP_EQ] = KB_OP_EQ, [KB_OP_LT] = KB_OP_GT,   [KB_OP_LE] = KB_OP_GE,  [KB_OP_GT] = KB_OP_LT,
        [KB_OP_GE] = KB_OP_LE, [KB_OP_MAX] = KB_OP_MAX, [KB_OP_MIN] = KB_OP_MIN};
    plan->swapped = true;
    plan->job.op = mirrors[plan->job.op];
    for (int i = 0; i < plan->rank; i++) {
        const kb_binary_axis axis = plan->axes[i];
        plan->axes[i] = (kb_binary_axis){axis.length, {axis.steps[1], axis.steps[0]}};
    }
}

/* Rewrites the operator into one that has a loop, with any operand that stays in registers as b. */
static void choose_loop(kb_binary_plan *plan, const kb_binary *problem, double footprint) {
    const kb_binary_op op = problem->op;
    const bool is_whole = kb_dtype_is_integer(problem->dtype);
    kb_binary_job *job = &plan->job;
    job->infinity = problem->dtype == KB_F16 ? 0x7c00 : 0x7f80;
    job->fetch_out = footprint > FETCH_OUT_BYTES;
    job->invert = op == KB_OP_NE || (is_whole && (op == KB_OP_LE || op == KB_OP_GE));
    job->op = !job->invert ? op : op == KB_OP_NE ? KB_OP_EQ : op == KB_OP_LE ? KB_OP_GT : KB_OP_LT;
    plan->loop = plan->isa->loops[job->op == KB_OP_EQ && problem->dtype == KB_S8 ? KB_U8 : problem->dtype];

    const kb_binary_axis *held = &plan->axes[plan->rank - 1];
    const bool has_rows = plan->path == KB_BINARY_ROWS || plan->path == KB_BINARY_PERIODS;
    if (plan->path != KB_BINARY_TILES && !is_dense(held)) {
        job->form = KB_BINARY_SPLAT;
    } else if (has_rows && plan->block > 1 && footprint <= STRIPS_BYTES) {
        job->form = KB_BINARY_STRIPS;
        held--;
    }
    if (job->form == KB_BINARY_PAIRS ? job->op == KB_OP_GT || job->op == KB_OP_GE : held->steps[0] == 0) {
        swap_operands(plan);
    }
}

static void plan_repeat(int64_t vector, int64_t unit, int64_t times, kb_binary_repeat *repeat) {
    *repeat = (kb_binary_repeat){.unit = unit, .times = times};
    if (unit > KB_BINARY_LOOKUP_BYTES) {
        return;
    }
    const int64_t group = unit * times;
    repeat->units_at_once = kb_max(1, kb_min(vector / group, KB_BINARY_LOOKUP_BYTES / unit));
    repeat->store_step = vector / unit * unit;
    for (int64_t i = 0; i < vector; i++) {
        repeat->order[i] = (uint8_t)(i / group % repeat->units_at_once * unit + i % unit);
    }
}

static void plan_expansion(kb_binary_plan *plan, int operand) {
    kb_binary_expansion *expansion = &plan->expansions[operand];
    const int64_t places = plan->path == KB_BINARY_PERIODS ? plan->period / plan->inner : plan->chunk;
    int64_t unit = plan->size;
    expansion->inner_bytes = plan->size;
    for (int i = plan->rank - 1; i >= plan->cut; i--) {
        const int64_t length = i == plan->cut ? places : plan->axes[i].length;
        if (plan->axes[i].steps[operand] == 0 && length > 1) {
            plan_repeat(plan->isa->vector_bytes(), unit, length, &expansion->repeats[expansion->count++]);
        } else if (i > plan->cut) {
            expansion->inner_bytes *= length;
        }
        unit *= length;
    }
}

static int64_t operand_bytes(const kb_binary_plan *plan, int operand) {
    int64_t bytes = plan->size;
    for (int i = 0; i < plan->rank; i++) {
        bytes *= plan->axes[i].steps[operand] ? plan->axes[i].length : 1;
    }
    return bytes;
}

static void plan_streams(kb_binary_plan *plan, double footprint, int64_t count) {
    const bool both_stream = kb_min(operand_bytes(plan, 0), operand_bytes(plan, 1)) == count * plan->size;
    plan->streams = plan->isa->streams && footprint > STREAM_BYTES;
    plan->piece_bytes =
        plan->streams ? count * plan->size / PIECES_A_THREAD / plan->threads + STAGGER_BYTES : PIECE_BYTES;
    plan->ways = both_stream ? READ_STREAMS / 2 : READ_STREAMS;
    plan->unit = rows_to_fill(plan, 1);
    plan->slice = plan->unit * kb_max(1, SLICE_BYTES / (plan->unit * plan->size));
}

static bool is_empty(const kb_binary *problem) {
    for (int i = 0; i < problem->rank; i++) {
        if (problem->shape[i] == 0) {
            return true;
        }
    }
    return false;
}

void kb_binary_make_plan(const kb_binary_isa *isa, const kb_binary *problem, kb_binary_plan *plan) {
    const int64_t size = kb_binary_size(problem->dtype);
    *plan = (kb_binary_plan){
        .isa = isa,
        .size = size,
        .out_size = kb_binary_compares(problem->op) ? 1 : size,
        .block = isa->vector_bytes ? KB_BINARY_BLOCK_VECTORS * isa->vector_bytes() / size : 1,
    };
    if (is_empty(problem)) {
        return;
    }
    const int64_t count = merge_axes(problem, plan);
    const double footprint =
        (double)operand_bytes(plan, 0) + (double)operand_bytes(plan, 1) + (double)(count * plan->out_size);
    plan->threads = (int)kb_min(problem->threads, kb_max(1, count / (THREAD_BYTES / size)));
    plan_streams(plan, footprint, count);
    choose_path(plan);
    choose_loop(plan, problem, footprint);
    for (int operand = 0; operand < 2 && plan->path >= KB_BINARY_PERIODS; operand++) {
        plan_expansion(plan, operand);
        plan->expansions[operand].total_bytes = operand_bytes(plan, operand);
    }
    plan->threads = (int)kb_min(plan->threads, plan->pieces);
}
