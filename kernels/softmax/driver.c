/* softmax's variants: their threads, strides and long rows. All ISAs share this baseline code.
 *
 * A long row is cut into pieces that fit L1. Each is exponentiated against its own largest value, and later
 * scaled to the row's. So x is read once, and the bits don't depend on the number of threads. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "builtins.h"
#include "drivers.h"
#include "isas.h"
#include "kbench/sizes.h"
#include "passes.h"

enum {
    PIECE = 2048,            /* its x and y, and the next x, fit a 32 KiB L1 */
    GROUP_FLOATS = 1024,     /* the most in a group of several rows */
    LEAST_PER_THREAD = 8192, /* about 2 microseconds */
};

typedef struct workspace {
    const kb_softmax_passes *passes;
    const kb_softmax *p;
    int threads;
    int row_threads; /* 1 where all the threads share each row */
    int64_t group_rows, piece_count;
    kb_softmax_piece pieces[]; /* for one row of each of `row_threads` */
} workspace;

typedef struct long_row {
    const workspace *w;
    const float *x;
    float *y;
    kb_softmax_piece *pieces;
    double largest, sum;
} long_row;

static void run_strided_group(const workspace *w, kb_softmax_group group) {
    _Alignas(64) float buffer[PIECE];
    for (int64_t row = 0; row < group.rows; row++) {
        kb_gather_f32(group.x + row * group.step, w->p->stride, buffer + row * group.cols, group.cols);
    }
    w->passes->whole_rows(&(kb_softmax_group){buffer, buffer, group.rows, group.cols, group.cols, 0});
    for (int64_t row = 0; row < group.rows; row++) {
        kb_scatter_f32(buffer + row * group.cols, group.y + row * group.step, w->p->stride, group.cols);
    }
}

static void run_short_rows(const void *context, kb_share share) {
    const workspace *w = context;
    const kb_softmax *p = w->p;
    for (int64_t row = share.first; row < share.end; row += w->group_rows) {
        const int64_t rows = kb_min(w->group_rows, share.end - row), at = row * p->row_stride;
        const int64_t ahead = kb_min(rows, share.end - row - rows) * p->row_stride;
        const kb_softmax_group group = {p->x + at, p->y + at, rows, p->cols, p->row_stride, ahead};
        if (p->stride == 1) {
            w->passes->whole_rows(&group);
        } else {
            run_strided_group(w, group);
        }
    }
}

static void exponentiate_pieces(const void *context, kb_share share) {
    const long_row *row = context;
    const int64_t cols = row->w->p->cols, stride = row->w->p->stride;
    _Alignas(64) float buffer[PIECE];
    for (int64_t i = share.first; i < share.end; i++) {
        const int64_t count = kb_min(PIECE, cols - i * PIECE), at = i * PIECE * stride;
        if (stride == 1) {
            const int64_t ahead = kb_min(PIECE, cols - at - count);
            row->pieces[i] = row->w->passes->exponentiate(row->x + at, row->y + at, count, ahead);
        } else {
            kb_gather_f32(row->x + at, stride, buffer, count);
            row->pieces[i] = row->w->passes->exponentiate(buffer, buffer, count, 0);
            kb_scatter_f32(buffer, row->y + at, stride, count);
        }
    }
}

/* What a piece's terms count for in the row. If the whole row is -inf, this makes the NaN. */
static double weight_of(const long_row *row, int64_t piece) {
    return exp(row->pieces[piece].largest - row->largest);
}

/* Backwards, since the last pieces are the ones still in cache. */
static void scale_pieces(const void *context, kb_share share) {
    const long_row *row = context;
    const int64_t cols = row->w->p->cols, stride = row->w->p->stride;
    for (int64_t i = share.end - 1; i >= share.first; i--) {
        const int64_t count = kb_min(PIECE, cols - i * PIECE);
        const double exact = weight_of(row, i) / row->sum;
        const float factor = exact < FLT_MIN ? 0 : (float)exact;
        float *y = row->y + i * PIECE * stride;
        if (stride == 1) {
            row->w->passes->scale(y, count, factor);
        } else {
            for (int64_t col = 0; col < count; col++) {
                y[col * stride] *= factor;
            }
        }
    }
}

static void run_long_rows(const void *context, kb_share share) {
    workspace *w = (workspace *)context;
    const int threads = w->threads / w->row_threads;
    for (int64_t index = share.first; index < share.end; index++) {
        const int64_t at = index * w->p->row_stride;
        long_row row = {w, w->p->x + at, w->p->y + at, w->pieces + share.index * w->piece_count, -INFINITY,
                        0};
        kb_share_out(w->piece_count, threads, exponentiate_pieces, &row);
        for (int64_t i = 0; i < w->piece_count; i++) {
            row.largest = row.pieces[i].largest > row.largest ? row.pieces[i].largest : row.largest;
        }
        for (int64_t i = 0; i < w->piece_count; i++) {
            row.sum += row.pieces[i].sum * weight_of(&row, i);
        }
        kb_share_out(w->piece_count, threads, scale_pieces, &row);
    }
}

static int run(const void *problem, void *state) {
    const kb_softmax *p = problem;
    const workspace *w = state;
    if (p->cols > 0) {
        kb_share_out(p->rows, w->row_threads, p->cols > PIECE ? run_long_rows : run_short_rows, w);
    }
    return KB_OK;
}

static int prepare(const void *problem, void **state) {
    const kb_softmax *p = problem;
    workspace plan = {.passes = *state, .p = p};
    plan.threads = plan.row_threads = kb_threads_for(p->threads, p->rows * p->cols, LEAST_PER_THREAD);
    plan.group_rows =
        p->cols == 0 || p->cols > GROUP_FLOATS ? 1 : kb_min(GROUP_FLOATS / p->cols, KB_SOFTMAX_GROUP_ROWS);
    plan.piece_count = p->rows > 0 && p->cols > PIECE ? (p->cols - 1) / PIECE + 1 : 0;
    /* Threads share each row where that takes less time, counted in elements, than whole rows each. */
    const int within_row = kb_threads_for(p->threads, p->cols, LEAST_PER_THREAD);
    const int64_t most_rows = p->rows / plan.threads + (p->rows % plan.threads != 0);
    if (within_row > 1 && p->rows * (p->cols / within_row + LEAST_PER_THREAD / 2) < most_rows * p->cols) {
        plan.threads = within_row;
        plan.row_threads = 1;
    }
    workspace *w =
        malloc(sizeof plan + (size_t)(plan.row_threads * plan.piece_count) * sizeof(kb_softmax_piece));
    if (!w) {
        return KB_NO_MEMORY;
    }
    *w = plan;
    *state = w;
    return KB_OK;
}

#define DECLARE(isa) extern const kb_softmax_passes kb_softmax_passes_##isa;
KB_EACH_ISA_OF_SOFTMAX(DECLARE)

#define VARIANT(isa_name)                \
    {.family = "softmax",                \
     .name = #isa_name,                  \
     .isa = #isa_name,                   \
     .problem_size = sizeof(kb_softmax), \
     .run = run,                         \
     .prepare = prepare,                 \
     .release = free,                    \
     .context = (void *)&kb_softmax_passes_##isa_name},

static const kb_variant variants[] = {KB_EACH_ISA_OF_SOFTMAX(VARIANT)};

const kb_plugin kb_softmax_kernels = KB_PLUGIN_OF(variants);
