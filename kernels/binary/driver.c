/* The variants of compare and minmax. They walk a plan's pieces, repeat broadcast operands into buffers, and
 * give the loops whole blocks. All ISAs share this baseline code. */
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "builtins.h"
#include "isas.h"
#include "plan.h"

enum {
    MOST_BLOCK_BYTES = KB_BINARY_BLOCK_VECTORS * KB_BINARY_MOST_BYTES,
    BAND_BYTES = 4 << 10,
    LEAST_STREAM_BYTES = 4 << 10, /* hardware follows one stream a page */
};

/* Rows whose operands are ready for the loops, which take whole blocks of them. */
typedef struct sheet {
    const char *in[2];
    char *out;
    int64_t rows, cols;
    int64_t steps[2], out_step; /* bytes between rows */
} sheet;

static inline sheet columns_of(const kb_binary_plan *plan, sheet s, int64_t first, int64_t end) {
    s.in[0] += first * plan->size;
    s.in[1] += plan->job.form == KB_BINARY_SPLAT ? 0 : first * plan->size;
    s.out += first * plan->out_size;
    s.cols = end - first;
    return s;
}

/* `count` rows, each `apart` from the one before. */
static inline sheet rows_of(const sheet *s, int64_t first, int64_t count, int64_t apart) {
    return (sheet){{s->in[0] + first * s->steps[0], s->in[1] + first * s->steps[1]},
                   s->out + first * s->out_step,
                   count,
                   s->cols,
                   {s->steps[0] * apart, s->steps[1] * apart},
                   s->out_step * apart};
}

/* The columns make whole blocks. */
static inline void run_blocks(const kb_binary_plan *plan, sheet s, bool stream) {
    kb_binary_job job = plan->job;
    job.a = s.in[0];
    job.b = s.in[1];
    job.out = s.out;
    job.stream = stream;
    if (job.form == KB_BINARY_STRIPS) {
        job.lines = s.cols / plan->block;
        job.a_step = job.b_step = plan->block * plan->size;
        job.out_step = plan->block * plan->out_size;
        job.stride = s.rows > 1 ? s.steps[0] / plan->size : 1;
        job.end = s.rows * job.stride;
    } else {
        job.lines = s.rows;
        job.a_step = s.steps[0];
        job.b_step = s.steps[1];
        job.out_step = s.out_step;
        job.stride = plan->block;
        job.end = s.cols;
    }
    plan->loop(&job);
}

/* Rows of less than a block go through buffers that hold a whole one. */
static void run_short(const kb_binary_plan *plan, const sheet *s) {
    alignas(KB_BINARY_LINE_BYTES) char a[MOST_BLOCK_BYTES], b[MOST_BLOCK_BYTES], out[MOST_BLOCK_BYTES];
    const size_t bytes = (size_t)(s->cols * plan->size);
    for (int64_t i = 0; i < s->rows; i++) {
        const sheet row = rows_of(s, i, 1, 0);
        memcpy(a, row.in[0], bytes);
        memcpy(b, row.in[1], plan->job.form == KB_BINARY_SPLAT ? (size_t)plan->size : bytes);
        run_blocks(plan, (sheet){{a, b}, out, .rows = 1, .cols = plan->block}, false);
        memcpy(row.out, out, (size_t)(s->cols * plan->out_size));
    }
}

/* The last block overlaps the one before it, and writes the same values again. */
static void run_cached(const kb_binary_plan *plan, const sheet *s) {
    if (s->cols >= plan->block) {
        const int64_t width = s->cols / plan->block * plan->block;
        run_blocks(plan, columns_of(plan, *s, 0, width), false);
        if (width < s->cols) {
            run_blocks(plan, columns_of(plan, *s, s->cols - plan->block, s->cols), false);
        }
    } else if (s->cols > 0) {
        run_short(plan, s);
    }
}

/* The row that all others meet is read from L1, a band of columns at a time. */
static void run_in_bands(const kb_binary_plan *plan, const sheet *s) {
    const int64_t width = BAND_BYTES / plan->size / plan->block * plan->block;
    for (int64_t first = 0, end = 0; first < s->cols; first = end) {
        end = s->cols - first < 2 * width ? s->cols : first + width;
        const sheet band = columns_of(plan, *s, first, end);
        run_cached(plan, &band);
    }
}

/* A slice of every row at a time, so that each row is a stream of its own. */
static void stream_side_by_side(const kb_binary_plan *plan, const sheet *s) {
    for (int64_t first = 0; first < s->cols; first += plan->slice) {
        run_blocks(plan, columns_of(plan, *s, first, kb_min(first + plan->slice, s->cols)), true);
    }
}

/* One row is folded into several, if they are long enough. */
static void stream_folded(const kb_binary_plan *plan, const sheet *s) {
    const int64_t part = s->cols / plan->ways / plan->slice * plan->slice, step = part * plan->size;
    const int64_t folded = step >= LEAST_STREAM_BYTES ? part * plan->ways : 0;
    if (folded) {
        const int64_t b_step = plan->job.form == KB_BINARY_SPLAT ? 0 : step;
        stream_side_by_side(
            plan,
            &(sheet){{s->in[0], s->in[1]}, s->out, plan->ways, part, {step, b_step}, part * plan->out_size});
    }
    if (folded < s->cols) {
        run_blocks(plan, columns_of(plan, *s, folded, s->cols), true);
    }
}

/* Rows that all start at the same place in a cache line. Only whole lines are streamed, and their blocks
 * overlap nothing: a line that gets both kinds of store is slow. */
static void stream_alike(const kb_binary_plan *plan, sheet s) {
    const int64_t first = (int64_t)(-(uintptr_t)s.out % KB_BINARY_LINE_BYTES) / plan->out_size;
    const int64_t end = first + (s.cols - first) / plan->unit * plan->unit;
    const sheet head = columns_of(plan, s, 0, first), body = columns_of(plan, s, first, end);
    const sheet tail = columns_of(plan, s, end, s.cols);
    for (int64_t row = 0; row < s.rows && tail.cols; row++) {
        __builtin_prefetch(tail.out + row * s.out_step, 1);
        __builtin_prefetch(tail.out + row * s.out_step + tail.cols * plan->out_size - 1, 1);
    }
    run_cached(plan, &head);
    if (s.rows > 1) {
        stream_side_by_side(plan, &body);
    } else {
        stream_folded(plan, &body);
    }
    run_cached(plan, &tail);
}

/* Takes a row from each of several groups at a time. */
static void stream(const kb_binary_plan *plan, const sheet *s) {
    int64_t group = s->rows / plan->ways;
    while (group * s->out_step % KB_BINARY_LINE_BYTES) {
        group--;
    }
    for (int64_t row = 0; row < group; row++) {
        stream_alike(plan, rows_of(s, row, plan->ways, group));
    }
    for (int64_t row = group * plan->ways; row < s->rows; row++) {
        stream_alike(plan, rows_of(s, row, 1, 0));
    }
}

static void run_sheet(const kb_binary_plan *plan, const sheet *s) {
    if (plan->streams && s->cols * plan->out_size >= KB_BINARY_STREAMED_ROW_BYTES) {
        stream(plan, s);
    } else if (s->rows > 1 && plan->job.form == KB_BINARY_PAIRS && s->cols * plan->size > 2 * BAND_BYTES) {
        run_in_bands(plan, s);
    } else {
        run_cached(plan, s);
    }
}

enum {
    /* With room for what a repeat touches beyond its end. */
    BUFFER_BYTES = KB_BINARY_TILE_BYTES + 2 * KB_BINARY_MOST_BYTES,
};

/* One thread's. */
typedef struct buffers {
    alignas(KB_BINARY_LINE_BYTES) char expanded[2][BUFFER_BYTES], spare[BUFFER_BYTES];
    const char *sources[2]; /* of what `expanded` holds */
    const char *ends[2];    /* of the operands */
} buffers;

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
    s->out_step = plan->period * plan->out_size;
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
        s->out_step = plan->inner * plan->out_size;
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
        const int64_t places = kb_min(plan->chunk, cut->length - at[plan->cut]);
        sheet s = {{in[0], in[1]}, out, 1, places * plan->inner, {cut->steps[0], cut->steps[1]}, 0};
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

static int prepare(const void *problem, void **state) {
    kb_binary_plan *plan = malloc(sizeof *plan);
    if (!plan) {
        return KB_NO_MEMORY;
    }
    kb_binary_make_plan(*state, problem, plan);
    *state = plan;
    return KB_OK;
}

static int run(const void *problem, void *state) {
    kb_binary_run_plan(state, problem);
    return KB_OK;
}

#define DECLARE(isa)                                                                   \
    extern const kb_binary_isa kb_binary_isa_##isa;                                    \
    static bool supports_##isa(const void *problem) {                                  \
        return kb_binary_isa_##isa.loops[((const kb_binary *)problem)->dtype] != NULL; \
    }
KB_EACH_ISA_OF_BINARY(DECLARE)

#define VARIANT(family_name, isa_name)  \
    {.family = (family_name),           \
     .name = #isa_name,                 \
     .isa = #isa_name,                  \
     .problem_size = sizeof(kb_binary), \
     .run = run,                        \
     .prepare = prepare,                \
     .release = free,                   \
     .supports = supports_##isa_name,   \
     .context = (void *)&kb_binary_isa_##isa_name},
#define COMPARE(isa) VARIANT("compare", isa)
#define MINMAX(isa) VARIANT("minmax", isa)

static const kb_variant compare_variants[] = {KB_EACH_ISA_OF_BINARY(COMPARE)};
static const kb_variant minmax_variants[] = {KB_EACH_ISA_OF_BINARY(MINMAX)};

const kb_plugin kb_compare_kernels = KB_PLUGIN_OF(compare_variants);
const kb_plugin kb_minmax_kernels = KB_PLUGIN_OF(minmax_variants);
