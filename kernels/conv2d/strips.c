/* Cuts a box of pixels into strips, and hands them to the tiles. */
#include "task.h"

enum {
    STORED_BYTES = KB_CONV_SPARE_BYTES / 2, /* of sums that wait in L1 for the epilogue */
};

/* A pixel of the box. */
typedef struct cursor {
    int64_t image, row, col;
} cursor;

static void advance(cursor *at, const kb_conv_box *box, int64_t cols) {
    at->col += cols;
    if (at->col == box->cols) {
        const bool next_image = at->row + 1 == box->rows;
        *at = (cursor){at->image + next_image, next_image ? 0 : at->row + 1, 0};
    }
}

/* Sets `count` addresses, from `first` on, to neighbours in a row. */
static void point_at(const kb_conv_pixels *pixels, cursor at, int64_t first, int64_t count,
                     kb_conv_addresses *addresses) {
    char *const start = kb_conv_pixel(pixels, at.image, at.row, at.col);
    const int64_t step = pixels->col_step;
    for (int64_t i = 0; i < count; i++) {
        addresses->at[first + i] = start + i * step;
    }
    addresses->advance = count * step;
}

/* Gives the strip its pixels. Within a row it repeats, up to `most` times; else it goes on in the next. */
static void take_pixels(const kb_conv_box *box, const kb_conv_pixels *spare, int64_t most, cursor *at,
                        kb_conv_strip *strip) {
    const int64_t rows = strip->rows, left = box->cols - at->col;
    strip->repeats = left >= 2 * rows ? kb_min(left / rows, most) : 1;
    for (int64_t first = 0, count = 0; first < rows; first += count) {
        count = kb_min(rows - first, box->cols - at->col);
        point_at(&box->inputs, *at, first, count, &strip->inputs);
        point_at(&box->outputs, *at, first, count, &strip->outputs);
        if (strip->adds) {
            point_at(&box->sums, *at, first, count, &strip->earlier);
        }
        advance(at, box, count * strip->repeats);
    }
    if (spare) {
        point_at(spare, (cursor){0}, 0, rows, &strip->sums);
    } else {
        strip->sums = strip->outputs;
    }
}

/* Earlier strips have read most of what the next one needs, except for its last segment. Sets the pace at
 * which to prefetch that, and returns how far it is from a pixel's first input. */
static int64_t preview_inputs(const kb_conv_job *job, const kb_conv_box *box, kb_conv_strip *strip) {
    const kb_conv_plan *plan = job->plan;
    if (strip->segment_count == 0) {
        return 0;
    }
    const int64_t panels = kb_conv_pieces(job->block.channels.count, plan->tile.cols);
    const int64_t bytes = KB_CONV_TILE_ROWS * box->inputs.col_step * plan->tiles->turn * plan->tile.group;
    strip->next_inputs.pace =
        kb_min(kb_conv_steps(bytes, panels * strip->segment_count * strip->depth), KB_CONV_LINE_BYTES);
    return strip->segments[strip->segment_count - 1].input * kb_gemm_size_of(plan->tiles->input_type);
}

/* Strips are of nearly equal heights, since a low one can't hide the latency of its multiply-adds. Only a
 * box of one pixel has a strip of one. */
void kb_conv_multiply_box(const kb_conv_job *job, const kb_conv_box *box, kb_conv_strip *strip) {
    const kb_conv_plan *plan = job->plan;
    const int64_t pixels = job->block.images.count * box->rows * box->cols;
    const int64_t strips = kb_conv_pieces(pixels, KB_CONV_TILE_ROWS), higher = pixels % strips;
    const int64_t height = pixels / strips, previewed = preview_inputs(job, box, strip);

    strip->stores_f16 = box->stores && plan->tiles_store_f16;
    strip->output_size = box->stores ? plan->out.size : KB_CONV_SUM_BYTES;
    const bool needs_epilogue = box->stores && !strip->stores_f16;
    const kb_conv_pixels spare = {.at = job->scratch + plan->scratch.spare, .col_step = plan->sums_step};
    const int64_t most =
        needs_epilogue ? kb_conv_steps(STORED_BYTES, KB_CONV_TILE_ROWS * spare.col_step) : strips;

    cursor at = {0};
    for (int64_t done = 0; done < strips; done += strip->repeats) {
        strip->rows = height + (done < higher);
        take_pixels(box, needs_epilogue && !plan->sums_in_place ? &spare : NULL,
                    kb_min(most, (done < higher ? higher : strips) - done), &at, strip);
        const uintptr_t last = (uintptr_t)strip->inputs.at[strip->rows - 1];
        strip->next_inputs.at = last + (uintptr_t)(box->inputs.col_step + previewed);
        plan->tiles->strip(strip);
        if (needs_epilogue) {
            kb_conv_store_strip(job, strip);
        }
    }
}
