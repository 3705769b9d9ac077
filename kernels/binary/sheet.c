#include "sheet.h"

#include <stdalign.h>
#include <string.h>

enum {
    MOST_BLOCK_BYTES = KB_BINARY_BLOCK_VECTORS * KB_BINARY_MOST_BYTES,
    BAND_BYTES = 4 << 10,
    LEAST_STREAM_BYTES = 4 << 10, /* hardware follows one stream a page */
};

typedef kb_binary_sheet sheet;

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

void kb_binary_run_sheet(const kb_binary_plan *plan, const kb_binary_sheet *s) {
    if (plan->streams && s->cols * plan->out_size >= KB_BINARY_STREAMED_ROW_BYTES) {
        stream(plan, s);
    } else if (s->rows > 1 && plan->job.form == KB_BINARY_PAIRS && s->cols * plan->size > 2 * BAND_BYTES) {
        run_in_bands(plan, s);
    } else {
        run_cached(plan, s);
    }
}
