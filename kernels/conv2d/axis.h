/* The geometry of one spatial axis, the same for both directions. "In" is the tensor that is read, and
 * "out" the one that is written. */
#ifndef KB_CONV2D_AXIS_H
#define KB_CONV2D_AXIS_H

#include <stdbool.h>
#include <stdint.h>

#include "kbench/sizes.h"

typedef struct kb_conv_range {
    int64_t first, count;
} kb_conv_range;

typedef struct kb_conv_axis {
    int64_t in, out, taps; /* lengths */
    int64_t dilation, pad;
    bool backward;

    /* Outputs `phases` apart use the same taps, which lie `period` apart in the filter. Forward, both are 1.
     */
    int64_t phases, period;
    int64_t in_step, tap_step; /* in the input: between a phase's outputs; between its taps */

    /* How a copy of the input is laid out. */
    bool by_tap;  /* each tap gets its own inputs, for when the span that they cover is mostly unused */
    bool padded;  /* it holds the padding too, so no tap is skipped */
    int64_t fold; /* above 1: the only tap stands for this many neighbouring ones */
} kb_conv_axis;

/* Outputs that form a forward convolution: output i reads input in_first + i * in_step + tap * tap_step. */
typedef struct kb_conv_phase {
    kb_conv_range out; /* `phases` apart, and counted from the start of their block */
    int64_t in_first;
    int64_t taps;
    int64_t taps_before;               /* those of other phases that are packed earlier */
    int64_t filter_first, filter_step; /* where its taps lie in the filter */
} kb_conv_phase;

/* Neighbours within a phase that have the same taps inside the input. */
typedef struct kb_conv_band {
    kb_conv_range out, taps;
} kb_conv_band;

/* `count` inputs from `from` on, `step` apart, which a copy holds side by side from `to` on. */
typedef struct kb_conv_run {
    int64_t from, step, to, count;
} kb_conv_run;

/* The lengths are of the tensors that are read and written. */
kb_conv_axis kb_conv_axis_of(int64_t in, int64_t out, int64_t taps, int64_t stride, int64_t dilation,
                             int64_t pad, bool backward);
/* The taps of one phase, for `index` below both `period` and `taps`. It has no outputs. */
kb_conv_phase kb_conv_tap_set(const kb_conv_axis *axis, int64_t index);
/* For `index` below both `phases` and the block's count. */
kb_conv_phase kb_conv_phase_of(const kb_conv_axis *axis, kb_conv_range block, int64_t index);
/* The longest band from output `first` of the phase on, if only `taps` count. */
kb_conv_band kb_conv_band_at(const kb_conv_axis *axis, const kb_conv_phase *phase, kb_conv_range taps,
                             int64_t first);

/* From the first input that a block reads to the last, padding included. */
kb_conv_range kb_conv_reach(const kb_conv_axis *axis, kb_conv_range block);
/* The part of that which a copy holds, unless it is by tap. */
kb_conv_range kb_conv_span(const kb_conv_axis *axis, kb_conv_range block);
/* Enough room for a copy of what any `outputs` neighbours read. */
int64_t kb_conv_copy_length(const kb_conv_axis *axis, int64_t outputs, bool by_tap);
/* What to copy for a block. Returns the number of runs, which is at most `taps`. */
int64_t kb_conv_runs(const kb_conv_axis *axis, kb_conv_range block, kb_conv_run *runs);

/* How many steps it takes to cover a distance, which may be negative. */
static inline int64_t kb_conv_steps(int64_t distance, int64_t step) {
    return distance <= 0 ? 0 : step == 1 ? distance : (distance + step - 1) / step;
}

/* The same for what is never empty, so that the count can be divided by. */
static inline int64_t kb_conv_pieces(int64_t length, int64_t piece) {
    const int64_t pieces = kb_conv_steps(length, piece);
    return pieces > 1 ? pieces : 1;
}

/* The piece of `length` that starts at `first` and is at most `most` long. */
static inline kb_conv_range kb_conv_piece(int64_t first, int64_t most, int64_t length) {
    return (kb_conv_range){first, kb_min(most, length - first)};
}

#endif
