/* Packs weights into panels, in the order of their use: by group, block of channels, phase and slice. */
#include "task.h"

/* Steps between weights, in elements. */
typedef struct filter {
    int64_t group, out, in, row, col;
    int64_t together; /* `in` holds for multiples of this many channels, which lie side by side */
} filter;

static filter filter_of(const kb_conv2d *p) {
    const int64_t channels = p->c / p->groups, size = channels * p->r * p->s;
    const bool channels_last = p->layout == KB_NHWC || p->r * p->s == 1;
    const int64_t together = !channels_last && p->layout == KB_NCHW4 ? KB_CONV_QUAD : 1;
    const int64_t channel = channels_last ? 1 : p->r * p->s, col = channels_last ? channels : together;
    return (filter){
        .group = p->k / p->groups * size,
        .out = p->backward ? channel : size,
        .in = p->backward ? size : channel,
        .row = p->s * col,
        .col = col,
        .together = together,
    };
}

/* Copies a tap's weights for one panel to the spare buffer, as a matrix that the packer can read. */
static kb_gemm_view gather(const kb_conv_job *job, const filter *f, char *from, int64_t depth, int64_t cols) {
    const kb_conv_plan *plan = job->plan;
    const int64_t size = plan->in.size, channels = depth / plan->w.fold, unit = f->together * size;
    char *const spare = job->scratch + plan->scratch.spare;
    if (plan->h.backward) {
        /* The nearest weights are then those of the next column. */
        kb_conv_move(size, depth, cols, (kb_conv_units){from, f->in * size, f->out * size},
                     (kb_conv_units){spare, cols * size, size});
        return (kb_gemm_view){spare, cols, 1, plan->in.type};
    }
    for (int64_t folded = 0; folded < plan->w.fold; folded++) {
        kb_conv_move(unit, cols, channels / f->together,
                     (kb_conv_units){from + folded * f->col * size, f->out * size, f->in * unit},
                     (kb_conv_units){spare + folded * channels * size, depth * size, unit});
    }
    return (kb_gemm_view){spare, 1, depth, plan->in.type};
}

static void pack_tap(const kb_conv_job *job, const filter *f, const char *tap, int64_t depth, char *panels,
                     int64_t panel_step) {
    const kb_conv_plan *plan = job->plan;
    if (plan->w.fold == 1 && (f->in == 1 || f->out == 1)) {
        const kb_gemm_view view = {tap, f->in, f->out, plan->in.type};
        plan->tiles->pack_weights(&view, depth, job->block.channels.count, panels,
                                  panel_step / kb_gemm_size_of(plan->tiles->weight_type));
        return;
    }
    for (int64_t col = 0; col < job->block.channels.count; col += plan->tile.cols, panels += panel_step) {
        const int64_t cols = kb_min(job->block.channels.count - col, plan->tile.cols);
        const kb_gemm_view view = gather(job, f, (char *)tap + col * f->out * plan->in.size, depth, cols);
        plan->tiles->pack_weights(&view, depth, cols, panels, 0);
    }
}

/* For whole KCRS filters, where a step takes one element. The packer transposes a few channels' taps as they
 * lie, and the rows that it makes are then sorted by tap. */
static void pack_filters(const kb_conv_job *job, const filter *f, const char *first, int64_t depth,
                         char *panels, int64_t panel_step) {
    const kb_conv_plan *plan = job->plan;
    const int64_t taps = f->in, row_bytes = kb_conv_tap_bytes(plan, 1),
                  most = KB_CONV_SPARE_BYTES / (taps * row_bytes);
    char *const spare = job->scratch + plan->scratch.spare;
    for (int64_t col = 0; col < job->block.channels.count; col += plan->tile.cols, panels += panel_step) {
        const int64_t cols = kb_min(job->block.channels.count - col, plan->tile.cols);
        for (int64_t done = 0; done < depth; done += most) {
            const int64_t channels = kb_min(depth - done, most);
            const kb_gemm_view view = {first + (col * f->out + done * taps) * plan->in.size, 1, f->out,
                                       plan->in.type};
            plan->tiles->pack_weights(&view, channels * taps, cols, spare, 0);
            for (int64_t byte = 0; byte < row_bytes; byte += KB_CONV_LINE_BYTES) {
                kb_conv_move(KB_CONV_LINE_BYTES, taps, channels,
                             (kb_conv_units){spare + byte, row_bytes, taps * row_bytes},
                             (kb_conv_units){panels + done * row_bytes + byte, depth * row_bytes, row_bytes});
            }
        }
    }
}

static bool has_whole_filters(const kb_conv_plan *plan, const filter *f, int64_t taps) {
    const int64_t row_bytes = kb_conv_tap_bytes(plan, 1);
    return !plan->h.backward && plan->tile.group == 1 && f->together == 1 && taps > 1 &&
           taps == plan->h.taps * plan->w.taps && f->in == taps && row_bytes % KB_CONV_LINE_BYTES == 0 &&
           taps * row_bytes <= KB_CONV_SPARE_BYTES;
}

static void add_corrections(const kb_conv_job *job, int64_t depth, char *panels, int64_t panel_step) {
    const kb_conv_plan *plan = job->plan;
    for (int64_t left = job->block.channels.count; left > 0; left -= plan->tile.cols, panels += panel_step) {
        const int64_t vectors = kb_conv_steps(kb_min(left, plan->tile.cols), plan->tile.lanes);
        plan->tiles->add_corrections(panels, depth, vectors);
    }
}

void kb_conv_pack_slice(const kb_conv_job *job, const kb_conv_phase *rows, const kb_conv_phase *cols,
                        const kb_conv_slice *slice, char *panels) {
    const kb_conv_plan *plan = job->plan;
    const int64_t taps = slice->rows.count * slice->cols.count, depth = slice->channels.count;
    if (taps == 0) {
        return;
    }
    const filter f = filter_of(plan->problem);
    const int64_t first =
        job->block.group * f.group + job->block.channels.first * f.out + slice->channels.first * f.in;
    const int64_t panel_step = kb_conv_panel_step(plan, slice), tap_bytes = kb_conv_tap_bytes(plan, depth);
    const char *const weights = (const char *)plan->problem->weights + first * plan->in.size;
    if (has_whole_filters(plan, &f, taps)) {
        pack_filters(job, &f, weights, depth, panels, panel_step);
        return;
    }
    /* In KRSC, whole taps follow one another just as they do in a panel. */
    const bool contiguous = !plan->h.backward && plan->w.fold == 1 && f.in == 1 && depth == f.col &&
                            depth % plan->tile.group == 0 && f.together == 1;
    const int64_t at_once = contiguous ? taps : 1;
    for (int64_t tap = 0; tap < taps; tap += at_once) {
        const int64_t row =
            rows->filter_first + (slice->rows.first + tap / slice->cols.count) * rows->filter_step;
        const int64_t col =
            cols->filter_first + (slice->cols.first + tap % slice->cols.count) * cols->filter_step;
        const char *from = weights + (row * f.row + col * f.col) * plan->in.size;
        pack_tap(job, &f, from, at_once * depth, panels + tap * tap_bytes, panel_step);
    }
    if (plan->tiles->add_corrections) {
        add_corrections(job, taps * kb_round_up(depth, plan->tile.group), panels, panel_step);
    }
}

char *kb_conv_phase_weights(const kb_conv_job *job, const kb_conv_phase *rows, const kb_conv_phase *cols) {
    const kb_conv_plan *plan = job->plan;
    const kb_conv_block *block = &job->block;
    const int64_t panels_before = block->group * kb_conv_steps(plan->out.channels, plan->tile.cols) +
                                  block->channels.first / plan->tile.cols;
    const int64_t taps_before = rows->taps_before * plan->w.taps + rows->taps * cols->taps_before;
    return job->packed + panels_before * plan->panel_bytes +
           taps_before * kb_conv_tap_bytes(plan, plan->tap_depth) *
               kb_conv_steps(block->channels.count, plan->tile.cols);
}

void kb_conv_pack_block(const kb_conv_job *job) {
    const kb_conv_plan *plan = job->plan;
    const int64_t panel_count = kb_conv_steps(job->block.channels.count, plan->tile.cols);
    for (int64_t i = 0; i < kb_min(plan->h.period, plan->h.taps); i++) {
        for (int64_t j = 0; j < kb_min(plan->w.period, plan->w.taps); j++) {
            const kb_conv_phase rows = kb_conv_tap_set(&plan->h, i), cols = kb_conv_tap_set(&plan->w, j);
            char *panels = kb_conv_phase_weights(job, &rows, &cols);
            kb_conv_slice slice = kb_conv_first_slice(plan, &rows, &cols);
            do {
                kb_conv_pack_slice(job, &rows, &cols, &slice, panels);
                panels += panel_count * kb_conv_panel_step(plan, &slice);
            } while (kb_conv_next_slice(plan, &rows, &cols, &slice));
        }
    }
}
