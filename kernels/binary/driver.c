/* Walks a plan's pieces, and gives the loops their whole blocks. */
#include <stdalign.h>
#include <string.h>

#include "plan.h"

enum {
    MOST_BLOCK_BYTES = KB_BINARY_BLOCK_VECTORS * KB_BINARY_MOST_BYTES,
    /* With room for what a repeat touches beyond its end. */
    BUFFER_BYTES = KB_BINARY_TILE_BYTES + 2 * KB_BINARY_MOST_BYTES,
    /* Of a row's output. Its ends are stored as usual, and lines that get both kinds of store are slow. */
    STREAMED_ROW_BYTES = 1 << 10,
};

/* Rows of the output, one after another. Several rows are each at least a block long. */
typedef struct sheet {
    const char *in[2];
    char *out;
    int64_t rows, cols;
    int64_t steps[2]; /* bytes between each operand's rows */
} sheet;

/* One thread's. */
typedef struct buffers {
    alignas(KB_BINARY_LINE_BYTES) char expanded[2][BUFFER_BYTES], spare[BUFFER_BYTES];
    const char *sources[2]; /* of what `expanded` holds */
    const char *ends[2];    /* of the operands */
} buffers;

/* `width` columns of every row, which make whole blocks. */
static inline void run_columns(const kb_binary_plan *plan, const sheet *s, int64_t first, int64_t width,
                               bool stream) {
    kb_binary_job job = {
        .a = s->in[0] + first * plan->size,
        .b = s->in[1] + (plan->job.form == KB_BINARY_SPLAT ? 0 : first * plan->size),
        .out = s->out + first * plan->out_size,
        .lines = s->rows,
        .a_step = s->steps[0],
        .b_step = s->steps[1],
        .out_step = s->cols * plan->out_size,
        .stride = plan->block,
        .end = width,
        .op = plan->job.op,
        .form = plan->job.form,
        .infinity = plan->job.infinity,
        .invert = plan->job.invert,
        .stream = stream,
    };
    if (job.form == KB_BINARY_STRIPS) {
        job.lines = width / plan->block;
        job.a_step = job.b_step = plan->block * plan->size;
        job.out_step = plan->block * plan->out_size;
        job.stride = s->cols;
        job.end = s->rows * s->cols;
    }
    plan->loop(&job);
}

/* One row of less than a block, through buffers that hold a whole one. */
static void run_short(const kb_binary_plan *plan, const sheet *s) {
    alignas(KB_BINARY_LINE_BYTES) char a[MOST_BLOCK_BYTES], b[MOST_BLOCK_BYTES], out[MOST_BLOCK_BYTES];
    const size_t bytes = (size_t)(s->cols * plan->size);
    memcpy(a, s->in[0], bytes);
    memcpy(b, s->in[1], plan->job.form == KB_BINARY_SPLAT ? (size_t)plan->size : bytes);
    run_columns(plan, &(sheet){{a, b}, out, .rows = 1, .cols = plan->block}, 0, plan->block, false);
    memcpy(s->out, out, (size_t)(s->cols * plan->out_size));
}

/* Blocks overlap where a row doesn't divide into them, and write the same values twice. */
static void run_sheet(const kb_binary_plan *plan, const sheet *s) {
    const int64_t block = plan->block, row_bytes = s->cols * plan->out_size;
    if (s->cols < block) {
        run_short(plan, s);
        return;
    }
    int64_t first = 0;
    bool stream = plan->streams && (s->rows == 1 || row_bytes % KB_BINARY_LINE_BYTES == 0);
    const int64_t to_next_line = (int64_t)(-(uintptr_t)s->out % KB_BINARY_LINE_BYTES);
    if (stream && to_next_line) {
        stream = row_bytes >= STREAMED_ROW_BYTES && to_next_line % plan->out_size == 0;
        first = stream ? to_next_line / plan->out_size : 0;
    }
    if (first) {
        run_columns(plan, s, 0, (first + block - 1) / block * block, false);
    }
    const int64_t width = (s->cols - first) / block * block;
    run_columns(plan, s, first, width, stream);
    if (first + width < s->cols) {
        run_columns(plan, s, s->cols - block, block, false);
    }
}

/* Returns where the operand's values for these places on the cut axis lie, one for each output. */
static const char *expand(const kb_binary_plan *plan, int operand, const char *from, int64_t places,
                          buffers *space) {
    const kb_binary_expansion *expansion = &plan->expansions[operand];
    if (expansion->count == 0) {
        return from;
    }
    if (space->sources[operand] == from) {
        return space->expanded[operand];
    }
    space->sources[operand] = from;
    /* The repeats go to and fro between two buffers, and the last one ends in the first. */
    char *const sides[2] = {space->expanded[operand], space->spare};
    int64_t bytes = expansion->inner_bytes * (plan->axes[plan->cut].steps[operand] ? places : 1);
    if (space->ends[operand] - from < bytes + KB_BINARY_MOST_BYTES) {
        from = memcpy(sides[expansion->count % 2], from, (size_t)bytes);
    }
    for (int i = 0; i < expansion->count; i++) {
        char *to = sides[(expansion->count - 1 - i) % 2];
        plan->isa->repeat(&expansion->repeats[i], from, bytes, to);
        from = to;
        bytes *= expansion->repeats[i].times;
    }
    return from;
}

/* The whole periods, and then what is left as a row of its own. */
static void run_periods(const kb_binary_plan *plan, sheet *s) {
    const int64_t count = s->cols;
    s->rows = count / plan->period;
    s->cols = plan->period;
    for (int i = 0; i < 2; i++) {
        s->steps[i] = s->steps[i] ? plan->period * plan->size : 0;
    }
    if (s->rows) {
        run_sheet(plan, s);
    }
    const int64_t done = s->rows * plan->period;
    if (done < count) {
        run_sheet(plan, &(sheet){{s->in[0] + s->rows * s->steps[0], s->in[1] + s->rows * s->steps[1]},
                                 s->out + done * plan->out_size,
                                 .rows = 1,
                                 .cols = count - done});
    }
}

/* `s` arrives as one row that holds the whole piece. */
static void run_piece(const kb_binary_plan *plan, sheet *s, int64_t places, buffers *space) {
    for (int i = 0; i < 2 && plan->path >= KB_BINARY_PERIODS; i++) {
        s->in[i] = expand(plan, i, s->in[i], places, space);
    }
    if (plan->path == KB_BINARY_PERIODS) {
        run_periods(plan, s);
        return;
    }
    if (plan->path == KB_BINARY_ROWS) {
        s->rows = places;
        s->cols = plan->inner;
    }
    run_sheet(plan, s);
}

/* Sets the coordinates at which a piece starts, and returns its first output's index. */
static int64_t locate(const kb_binary_plan *plan, int64_t piece, int64_t *at) {
    int64_t outer = piece / plan->chunks;
    at[plan->cut] = piece % plan->chunks * plan->chunk;
    const int64_t index = (outer * plan->axes[plan->cut].length + at[plan->cut]) * plan->inner;
    for (int i = plan->cut - 1; i >= 0; i--) {
        at[i] = outer % plan->axes[i].length;
        outer /= plan->axes[i].length;
    }
    return index;
}

static void run_pieces(const kb_binary_plan *plan, const kb_binary *problem, int64_t first, int64_t end) {
    const char *const in[2] = {plan->swapped ? problem->b : problem->a,
                               plan->swapped ? problem->a : problem->b};
    const kb_binary_axis *cut = &plan->axes[plan->cut];
    buffers space;
    for (int i = 0; i < 2; i++) {
        space.sources[i] = NULL;
        space.ends[i] = in[i] + plan->expansions[i].total_bytes;
    }
    int64_t at[KB_MAX_AXES] = {0};
    char *out = (char *)problem->out + (first ? locate(plan, first, at) * plan->out_size : 0);
    for (int64_t piece = first; piece < end; piece++) {
        const int64_t places = kb_binary_min(plan->chunk, cut->length - at[plan->cut]);
        sheet s = {{in[0], in[1]}, out, 1, places * plan->inner, {cut->steps[0], cut->steps[1]}};
        for (int i = 0; i <= plan->cut; i++) {
            s.in[0] += at[i] * plan->axes[i].steps[0];
            s.in[1] += at[i] * plan->axes[i].steps[1];
        }
        out += s.cols * plan->out_size;
        run_piece(plan, &s, places, &space);
        at[plan->cut] += places;
        for (int i = plan->cut; i > 0 && at[i] == plan->axes[i].length; i--) {
            at[i] = 0;
            at[i - 1]++;
        }
    }
#ifdef __x86_64__
    /* Streaming stores are not ordered with later ones. */
    if (plan->streams) {
        __builtin_ia32_sfence();
    }
#endif
}

void kb_binary_run_plan(const kb_binary_plan *plan, const kb_binary *problem) {
    if (plan->threads == 1) {
        run_pieces(plan, problem, 0, plan->pieces);
    } else if (plan->threads > 1) {
#pragma omp parallel for schedule(static) num_threads(plan->threads)
        for (int part = 0; part < plan->threads; part++) {
            run_pieces(plan, problem, plan->pieces * part / plan->threads,
                       plan->pieces * (part + 1) / plan->threads);
        }
    }
}
