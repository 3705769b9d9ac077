/* The depthwise microkernel. */
#include "depthwise_isa.h"
#include "simd/simd.h"

/* A block is a cache line where two vectors can fill one, so that no line has to stay in L1 for later. */
#if defined(KB_ISA_avx512) || defined(KB_ISA_sve)
#define VECTORS 1
#else
#define VECTORS 2
#endif
#define BLOCK (VECTORS * kb_vf_lanes())

/* A tile's sums, three weights and an input fill 16 registers. */
#define PIXELS 6

/* SVE vectors can't be array elements, so there the sums are variables, reached through their addresses. */
#ifdef KB_ISA_sve
typedef kb_vf *const *tile_sums;
#define DECLARE_SUMS(name)                                                \
    kb_vf s0 = kb_vf_set(0), s1 = s0, s2 = s0, s3 = s0, s4 = s0, s5 = s0; \
    kb_vf *const name[PIXELS] = {&s0, &s1, &s2, &s3, &s4, &s5}
#define SUM(sums, pixel, vector) (*(sums)[(pixel)*VECTORS + (vector)])
#else
typedef kb_vf (*tile_sums)[VECTORS];
#define DECLARE_SUMS(name) kb_vf name[PIXELS][VECTORS]
#define SUM(sums, pixel, vector) ((sums)[pixel][vector])
#endif

/* Addresses and steps are unsigned numbers of bytes: a tap on the padding lies outside the tensor, and one
 * comparison finds it on either side. */
typedef uintptr_t bytes;

KB_INLINE bytes in_bytes(int64_t floats) {
    return (bytes)floats * sizeof(float);
}

KB_INLINE kb_vf load(bytes at, int vector) {
    return kb_vf_load((const float *)at + vector * kb_vf_lanes());
}

/* Stops the compiler from keeping a pointer for each pixel and tap, which spill. */
KB_INLINE bytes opaque(bytes at) {
    __asm__("" : "+r"(at));
    return at;
}

/* Stops it from loading a value again for each use. */
KB_INLINE kb_vf in_register(kb_vf v) {
#if defined(__AVX__)
    __asm__("" : "+v"(v));
#endif
    return v;
}

/* Stops clang from putting off a sum's arithmetic until after a branch, which spills its operands. */
KB_INLINE kb_vf computed_here(kb_vf v) {
#if defined(__clang__) && defined(__AVX__)
    __asm__ volatile("" : "+v"(v));
#endif
    return v;
}

/* One tap for every pixel. `at` is the first pixel's offset in the row. */
KB_INLINE void add_tap(int pixels, tile_sums sums, bytes row, bytes at, bytes step, bytes length,
                       bytes weights) {
    const kb_vf low = load(weights, 0), high = load(weights, VECTORS - 1);
    KB_EACH (p, pixels, PIXELS) {
        at = opaque(at);
        if (__builtin_expect(at < length, 1)) {
            KB_EACH (v, VECTORS, VECTORS) {
                SUM(sums, p, v) = kb_vf_fma(load(row + at, v), v ? high : low, SUM(sums, p, v));
            }
        }
        at += step;
    }
}

/* A window is up to three neighbouring taps, where pixels lie `stride` taps apart. Each of its inputs is
 * loaded once, for all the sums that need it. These are constants after inlining. */
typedef struct window_shape {
    int pixels, stride, taps;
} window_shape;

/* Only the first and the last input may be padding. */
typedef struct window {
    bytes step, weight_step;
    bool has_first, has_last;
} window;

KB_INLINE int last_input(window_shape shape) {
    return (shape.pixels - 1) * shape.stride + shape.taps - 1;
}

/* Whether the taps from `at` on can be a window. */
KB_INLINE bool window_fits(window_shape shape, const kb_depthwise_line *line, bytes at) {
    const bytes step = in_bytes(line->tap_step), length = in_bytes(line->end);
    return line->pixel_step == shape.stride * line->tap_step && at + step < length &&
           at + (last_input(shape) - 1) * step < length;
}

KB_INLINE window window_at(window_shape shape, const kb_depthwise_line *line, bytes at) {
    const bytes step = in_bytes(line->tap_step), length = in_bytes(line->end);
    return (window){step, in_bytes(line->weight_tap_step), at < length,
                    at + last_input(shape) * step < length};
}

KB_INLINE void add_input(window_shape shape, tile_sums sums, int input, int v, kb_vf x, kb_vf w0, kb_vf w1,
                         kb_vf w2) {
    KB_EACH (tap, shape.taps, 3) {
        const int p = (input - tap) / shape.stride;
        if (input >= tap && (input - tap) % shape.stride == 0 && p < shape.pixels) {
            SUM(sums, p, v) = computed_here(kb_vf_fma(x,
                                                      tap == 0   ? w0
                                                      : tap == 1 ? w1
                                                                 : w2,
                                                      SUM(sums, p, v)));
        }
    }
}

KB_INLINE void add_window_row(window_shape shape, window w, tile_sums sums, int v, bytes first,
                              bytes weights) {
    const int last = last_input(shape);
    const kb_vf w0 = load(weights, v), w1 = shape.taps > 1 ? load(weights + w.weight_step, v) : w0,
                w2 = shape.taps > 2 ? load(weights + 2 * w.weight_step, v) : w0;
    bytes pair = first;
    KB_EACH (i, last + 1, 2 * PIXELS + 1) {
        pair = i % 2 ? pair : opaque(i ? pair + 2 * w.step : pair);
        if (__builtin_expect(i == 0 ? w.has_first : i < last || w.has_last, 1)) {
            add_input(shape, sums, i, v, in_register(load(i % 2 ? pair + w.step : pair, v)), w0, w1, w2);
        }
    }
}

KB_INLINE void add_window(window_shape shape, window w, tile_sums sums, const kb_depthwise_line *line,
                          bytes first, bytes weights) {
    for (int64_t i = line->rows; i > 0; i--) {
        KB_EACH (v, VECTORS, VECTORS) {
            add_window_row(shape, w, sums, v, first, weights);
        }
        first += in_bytes(line->row_step);
        weights += in_bytes(line->weight_row_step);
    }
}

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
KB_INLINE void sum_tile(window_shape shape, const kb_depthwise_line *line, int64_t pixel, bytes at) {
    const bytes out = (bytes)(line->out + pixel * line->out_step);
    const window whole = window_at(shape, line, at);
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
        if (shape.taps) {
            add_window(shape, whole, sums, line, source + at, weights);
        } else {
            add_any_taps(shape.pixels, sums, line, source, at, weights);
        }
        store_tile(shape.pixels, sums, line, value, out);
    }
}

KB_INLINE bool sum_if_one_window(window_shape shape, const kb_depthwise_line *line, int64_t pixel, bytes at) {
    if (shape.pixels == 1 || line->taps != shape.taps || !window_fits(shape, line, at)) {
        return false;
    }
    sum_tile(shape, line, pixel, at);
    return true;
}

/* Windows of one and two taps are the phases of a strided backward pass. */
KB_INLINE void sum_pixels(int pixels, const kb_depthwise_line *line, int64_t pixel) {
    const bytes at = in_bytes(line->first + pixel * line->pixel_step);
    if (!sum_if_one_window((window_shape){pixels, 1, 3}, line, pixel, at) &&
        !sum_if_one_window((window_shape){pixels, 2, 3}, line, pixel, at) &&
        !sum_if_one_window((window_shape){pixels, 1, 2}, line, pixel, at) &&
        !sum_if_one_window((window_shape){pixels, 1, 1}, line, pixel, at)) {
        sum_tile((window_shape){.pixels = pixels}, line, pixel, at);
    }
}

/* Nearly every length is a sum of 6, 4 and 3. A narrower tile has too few sums to hide their latency. */
static void sum_line(const kb_depthwise_line *line) {
    for (int64_t pixel = 0; pixel < line->pixels;) {
        const int64_t left = line->pixels - pixel;
        if (left == 6 || (left >= 9 && left != 11)) {
            sum_pixels(6, line, pixel);
            pixel += 6;
        } else if (left >= 4) {
            sum_pixels(4, line, pixel);
            pixel += 4;
        } else if (left == 3) {
            sum_pixels(3, line, pixel);
            pixel += 3;
        } else {
            sum_pixels(1, line, pixel++);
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
