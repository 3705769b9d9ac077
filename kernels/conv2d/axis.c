#include "axis.h"

static int64_t common_divisor(int64_t a, int64_t b) {
    return b == 0 ? a : common_divisor(b, a % b);
}

kb_conv_axis kb_conv_axis_of(int64_t in, int64_t out, int64_t taps, int64_t stride, int64_t dilation,
                             int64_t pad, bool backward) {
    const int64_t divisor = backward ? common_divisor(stride, dilation) : 1;
    return (kb_conv_axis){
        .in = in,
        .out = out,
        .taps = taps,
        .dilation = dilation,
        .pad = pad,
        .backward = backward,
        .phases = backward ? stride : 1,
        .period = backward ? stride / divisor : 1,
        .in_step = backward ? 1 : stride,
        .tap_step = dilation / divisor,
        .fold = 1,
    };
}

/* Backward, a later tap of the filter reads an earlier input, so a phase takes them in reverse. */
kb_conv_phase kb_conv_tap_set(const kb_conv_axis *axis, int64_t index) {
    if (!axis->backward) {
        return (kb_conv_phase){.taps = axis->taps, .filter_step = 1};
    }
    const int64_t period = axis->period, taps = kb_conv_steps(axis->taps - index, period);
    return (kb_conv_phase){
        .taps = taps,
        .taps_before = index * (axis->taps / period) + kb_min(index, axis->taps % period),
        .filter_first = index + (taps - 1) * period,
        .filter_step = -period,
    };
}

kb_conv_phase kb_conv_phase_of(const kb_conv_axis *axis, kb_conv_range block, int64_t index) {
    kb_conv_phase phase = {0};
    if (axis->backward) {
        /* Tap t links x[i] to y[(i + pad - t * dilation) / stride], where that division is exact. */
        const int64_t place = block.first + index + axis->pad;
        for (int64_t tap = 0; tap < kb_min(axis->period, axis->taps); tap++) {
            if ((place - tap * axis->dilation) % axis->phases == 0) {
                phase = kb_conv_tap_set(axis, tap);
                phase.in_first = (place - phase.filter_first * axis->dilation) / axis->phases;
                break;
            }
        }
    } else {
        phase = kb_conv_tap_set(axis, 0);
        phase.in_first = block.first * axis->in_step - axis->pad;
    }
    phase.out = (kb_conv_range){index, kb_conv_steps(block.count - index, axis->phases)};
    return phase;
}

kb_conv_band kb_conv_band_at(const kb_conv_axis *axis, const kb_conv_phase *phase, kb_conv_range taps,
                             int64_t first) {
    int64_t count = phase->out.count - first;
    if (axis->padded) {
        return (kb_conv_band){{first, count}, taps};
    }
    const int64_t step = axis->tap_step, start = phase->in_first + first * axis->in_step + taps.first * step;
    const int64_t low = kb_min(kb_conv_steps(-start, step), taps.count);
    const int64_t high = kb_min(kb_conv_steps(axis->in - start, step), taps.count);
    /* It ends where the tap before `low` enters the input, or the one before `high` leaves it. */
    if (low > 0) {
        count = kb_min(count, kb_conv_steps(-(start + (low - 1) * step), axis->in_step));
    }
    if (high > 0) {
        count = kb_min(count, kb_conv_steps(axis->in - (start + (high - 1) * step), axis->in_step));
    }
    return (kb_conv_band){{first, count}, {taps.first + low, high - low}};
}

static int64_t divide_down(int64_t value, int64_t divisor) {
    return value >= 0 ? value / divisor : -kb_conv_steps(-value, divisor);
}

static int64_t filter_reach(const kb_conv_axis *axis) {
    return (axis->taps - 1) * axis->dilation + axis->fold - 1;
}

kb_conv_range kb_conv_reach(const kb_conv_axis *axis, kb_conv_range block) {
    if (!axis->backward) {
        return (kb_conv_range){block.first * axis->in_step - axis->pad,
                               (block.count - 1) * axis->in_step + filter_reach(axis) + 1};
    }
    const int64_t first = -divide_down(filter_reach(axis) - block.first - axis->pad, axis->phases);
    return (kb_conv_range){first, (block.first + block.count - 1 + axis->pad) / axis->phases + 1 - first};
}

kb_conv_range kb_conv_span(const kb_conv_axis *axis, kb_conv_range block) {
    const kb_conv_range reach = kb_conv_reach(axis, block);
    const int64_t first = kb_clamp(reach.first, 0, axis->in);
    const kb_conv_range inside = {first, kb_clamp(reach.first + reach.count, first, axis->in) - first};
    return axis->padded ? reach : inside;
}

int64_t kb_conv_copy_length(const kb_conv_axis *axis, int64_t outputs, bool by_tap) {
    if (by_tap) {
        return axis->taps * kb_conv_steps(outputs, axis->phases);
    }
    const int64_t length = ((outputs - 1) * axis->in_step + filter_reach(axis)) / axis->phases + 1;
    return axis->padded ? length : kb_min(length, axis->in);
}

/* Leaves out what lies in the padding, and returns whether anything is left. */
static bool clip(const kb_conv_axis *axis, kb_conv_run *run) {
    const int64_t skipped = kb_conv_steps(-run->from, run->step);
    run->count = kb_min(run->count, kb_conv_steps(axis->in - run->from, run->step)) - skipped;
    run->from += skipped * run->step;
    run->to += skipped;
    return run->count > 0;
}

int64_t kb_conv_runs(const kb_conv_axis *axis, kb_conv_range block, kb_conv_run *runs) {
    if (!axis->by_tap) {
        const kb_conv_range span = kb_conv_span(axis, block);
        runs[0] = (kb_conv_run){span.first, 1, 0, span.count};
        return clip(axis, runs);
    }
    const int64_t each = kb_conv_steps(block.count, axis->phases);
    int64_t count = 0;
    for (int64_t index = 0; index < kb_min(axis->phases, block.count); index++) {
        const kb_conv_phase phase = kb_conv_phase_of(axis, block, index);
        for (int64_t tap = 0; tap < phase.taps; tap++) {
            runs[count] = (kb_conv_run){phase.in_first + tap * axis->tap_step, axis->in_step,
                                        (phase.taps_before + tap) * each, phase.out.count};
            count += clip(axis, &runs[count]);
        }
    }
    return count;
}
