/* The depthwise microkernel: a line of pixels, tile by tile. */
#include "depthwise_tile.h"

/* Takes taps in threes where it can, and else one by one. */
KB_INLINE void add_any_taps(int pixels, tile_sums sums, const kb_depthwise_line *line, bytes source, bytes at,
                            bytes weights) {
    const window_shape three = {pixels, 1, 3};
    for (int64_t left = line->taps; left > 0;) {
        const int taken = pixels > 1 && left >= 3 && window_fits(three, line, at) ? 3 : 1;
        if (taken == 3) {
            add_window(three, window_at(three, line, at), sums, line, source + at, weights);
        } else {
            bytes row = source, tap = weights;
            for (int64_t i = line->rows; i > 0; i--) {
                add_tap(pixels, sums, row, at, in_bytes(line->pixel_step), in_bytes(line->end), tap);
                row += in_bytes(line->row_step);
                tap += in_bytes(line->weight_row_step);
            }
        }
        left -= taken;
        at += in_bytes(taken * line->tap_step);
        weights += in_bytes(taken * line->weight_tap_step);
    }
}

KB_INLINE void store_tile(int pixels, tile_sums sums, const kb_depthwise_line *line, int64_t value,
                          bytes out) {
    if (line->clamps) {
        const kb_vf least = kb_vf_set(line->least), most = kb_vf_set(line->most);
        KB_EACH (p, pixels, PIXELS) {
            KB_EACH (v, VECTORS, VECTORS) {
                SUM(sums, p, v) = kb_vf_min(most, kb_vf_max(least, SUM(sums, p, v)));
            }
        }
    }
    const bytes step = in_bytes(line->out_step);
    out += in_bytes(value);
    KB_EACH (p, pixels, PIXELS) {
        out = opaque(out);
        KB_EACH (v, VECTORS, VECTORS) {
            kb_vf_store((float *)out + v * kb_vf_lanes(), SUM(sums, p, v));
        }
        out += step;
    }
}

/* A shape with taps is one window that has all of a row's, so nothing is left to decide for each block. */
KB_INLINE void sum_tile(window_shape shape, window whole, const kb_depthwise_line *line, bytes at,
                        bytes out) {
    /* The widest tile has no register to spare for the ways around an edge. */
    const bool inside = shape.pixels == PIXELS;
    const bool unrolls = UNROLLS && is_3x3(shape, line) && (!inside || (whole.has_first && whole.has_last));
    // NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): unused only on ISAs that never unroll
    const window unrolled = {whole.step, 0, inside || whole.has_first, inside || whole.has_last};
    const int64_t last_block = line->values - BLOCK;
    bytes weights = (bytes)line->weights;
    for (int64_t next = 0; next < line->values; next += BLOCK, weights += in_bytes(line->weight_block_step)) {
        const int64_t value = next < last_block ? next : last_block;
        const bytes source = (bytes)(line->source + value);
        DECLARE_SUMS(sums);
        KB_EACH (v, VECTORS, VECTORS) {
            const kb_vf start = line->bias ? load((bytes)(line->bias + value), v) : kb_vf_set(0);
            KB_EACH (p, shape.pixels, PIXELS) {
                SUM(sums, p, v) = start;
            }
        }
        if (unrolls) {
            add_3x3(shape, unrolled, sums, source + at, in_bytes(line->row_step), weights);
        } else if (shape.taps) {
            add_window(shape, whole, sums, line, source + at, weights);
        } else {
            add_any_taps(shape.pixels, sums, line, source, at, weights);
        }
        store_tile(shape.pixels, sums, line, value, out);
    }
}

/* Sums up to `tiles` tiles, for as long as each is one window of this shape. Returns how many. */
KB_INLINE int64_t sum_windows(window_shape shape, const kb_depthwise_line *line, bytes at, bytes out,
                              int64_t tiles) {
    if (shape.pixels == 1 || line->taps != shape.taps || line->pixel_step != shape.stride * line->tap_step) {
        return 0;
    }
    int64_t done = 0;
    for (; done < (shape.pixels == PIXELS ? tiles : 1) && window_fits(shape, line, at); done++) {
        sum_tile(shape, window_at(shape, line, at), line, at, out);
        at += in_bytes(shape.pixels * line->pixel_step);
        out += in_bytes(shape.pixels * line->out_step);
    }
    return done;
}

/* Sums at least one of `tiles` tiles, and returns how many pixels. Windows of one and two taps are the phases
 * of a strided backward pass. */
KB_INLINE int64_t sum_tiles(int pixels, const kb_depthwise_line *line, int64_t pixel, int64_t tiles) {
    const bytes at = in_bytes(line->first + pixel * line->pixel_step);
    const bytes out = (bytes)(line->out + pixel * line->out_step);
    int64_t done = sum_windows((window_shape){pixels, 1, 3}, line, at, out, tiles);
    done = done || pixels == PIXELS ? done : sum_windows((window_shape){pixels, 2, 3}, line, at, out, tiles);
    done = done ? done : sum_windows((window_shape){pixels, 1, 2}, line, at, out, tiles);
    done = done ? done : sum_windows((window_shape){pixels, 1, 1}, line, at, out, tiles);
    if (done == 0) {
        sum_tile((window_shape){.pixels = pixels}, (window){0}, line, at, out);
        return pixels;
    }
    return done * pixels;
}

/* Nearly every length is a sum of 6, 4 and 3. A narrower tile has too few sums to hide their latency. */
static void sum_line(const kb_depthwise_line *line) {
    /* A strided window reads twice the lines, and is a little faster narrow. */
    const bool wide = line->taps != 3 || line->pixel_step != 2 * line->tap_step;
    for (int64_t pixel = 0; pixel < line->pixels;) {
        const int64_t left = line->pixels - pixel;
        if (wide && (left == 6 || (left >= 9 && left != 11))) {
            pixel += sum_tiles(6, line, pixel, left < 12 ? 1 : left / 6 - 1);
        } else if (left >= 4 && left != 6 && left != 9) {
            pixel += sum_tiles(4, line, pixel, 1);
        } else if (left >= 3) {
            pixel += sum_tiles(3, line, pixel, 1);
        } else {
            pixel += sum_tiles(1, line, pixel, 1);
        }
    }
    kb_simd_leave();
}

static int64_t block(void) {
    return BLOCK;
}

kb_depthwise_widener KB_WITH_ISA(kb_depthwise_widen);
kb_gemm_transposer KB_WITH_ISA(kb_gemm_transpose);

const kb_depthwise_isa KB_WITH_ISA(kb_depthwise_isa) = {block, sum_line, KB_WITH_ISA(kb_depthwise_widen),
                                                        KB_WITH_ISA(kb_gemm_transpose),
                                                        KB_WITH_ISA(kb_epilogue)};
