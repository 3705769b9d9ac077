/* Walks a plan's pieces, and repeats their broadcast operands into buffers. */
#include <stdalign.h>
#include <string.h>

#include "sheet.h"

enum {
    /* With room for what a repeat touches beyond its end. */
    BUFFER_BYTES = KB_BINARY_TILE_BYTES + 2 * KB_BINARY_MOST_BYTES,
};

typedef kb_binary_sheet sheet;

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
        kb_binary_run_sheet(plan, s);
    }
    const int64_t done = s->rows * plan->period;
    if (done < count) {
        kb_binary_run_sheet(plan,
                            &(sheet){{s->in[0] + s->rows * s->steps[0], s->in[1] + s->rows * s->steps[1]},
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
    kb_binary_run_sheet(plan, s);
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
