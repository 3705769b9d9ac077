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
#define SUM(sums, pixel, vector) (*(sums)[pixel])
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

/* Three neighbouring taps, where pixels lie `stride` taps apart, so that each input is loaded once. Only
 * the first and the last input may be padding. */
typedef struct triple {
    bytes step, weight_step;
    bool has_first, has_last;
} triple;

KB_INLINE void add_input(int pixels, int stride, tile_sums sums, int input, int v, kb_vf x, kb_vf w0,
                         kb_vf w1, kb_vf w2) {
    KB_EACH (tap, 3, 3) {
        const int p = (input - tap) / stride;
        if (input >= tap && (input - tap) % stride == 0 && p < pixels) {
            SUM(sums, p, v) = kb_vf_fma(x, tap == 0 ? w0 : tap == 1 ? w1 : w2, SUM(sums, p, v));
        }
    }
}

KB_INLINE void add_triple(int pixels, int stride, tile_sums sums, bytes first, bytes weights, triple t) {
    const int last = (pixels - 1) * stride + 2;
    KB_EACH (v, VECTORS, VECTORS) {
        const kb_vf w0 = load(weights, v), w1 = load(weights + t.weight_step, v),
                    w2 = load(weights + 2 * t.weight_step, v);
        bytes pair = first;
        KB_EACH (i, last + 1, 2 * PIXELS + 1) {
            pair = i % 2 ? pair : opaque(i ? pair + 2 * t.step : pair);
            if (__builtin_expect(i == 0 ? t.has_first : i < last || t.has_last, 1)) {
                const kb_vf x = in_register(load(i % 2 ? pair + t.step : pair, v));
                add_input(pixels, stride, sums, i, v, x, w0, w1, w2);
            }
        }
    }
}

/* Whether three taps from `at` on can be a triple. */
KB_INLINE bool starts_triple(int pixels, const kb_depthwise_line *line, bytes at) {
    const bytes second = at + in_bytes(line->tap_step), length = in_bytes(line->end);
    return second < length && second + in_bytes((pixels - 1) * line->pixel_step) < length;
}

KB_INLINE triple triple_at(int pixels, const kb_depthwise_line *line, bytes at) {
    const bytes step = in_bytes(line->tap_step), length = in_bytes(line->end);
    return (triple){step, in_bytes(line->weight_tap_step), at < length,
                    at + in_bytes((pixels - 1) * line->pixel_step) + 2 * step < length};
}

/* A `stride` of 0 takes taps one by one. */
KB_INLINE void add_any_taps(int pixels, int stride, tile_sums sums, const kb_depthwise_line *line,
                            bytes source, bytes at, bytes weights) {
    const bytes row_step = in_bytes(line->row_step), weight_row_step = in_bytes(line->weight_row_step);
    for (int64_t left = line->taps; left > 0;) {
        const int taken = stride && left >= 3 && starts_triple(pixels, line, at) ? 3 : 1;
        bytes row = source, w = weights;
        if (taken == 3) {
            const triple t = triple_at(pixels, line, at);
            for (int64_t i = line->rows; i > 0; i--, row += row_step, w += weight_row_step) {
                add_triple(pixels, stride, sums, row + at, w, t);
            }
        } else {
            for (int64_t i = line->rows; i > 0; i--, row += row_step, w += weight_row_step) {
                add_tap(pixels, sums, row, at, in_bytes(line->pixel_step), in_bytes(line->end), w);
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

/* With `one_triple`, that is all of a row's taps, and nothing is left to decide for each block. */
KB_INLINE void sum_tile(int pixels, int stride, bool one_triple, const kb_depthwise_line *line,
                        int64_t pixel) {
    const bytes at = in_bytes(line->first + pixel * line->pixel_step);
    const bytes out = (bytes)(line->out + pixel * line->out_step);
    const triple t = triple_at(pixels, line, at);
    const int64_t last_block = line->values - BLOCK;
    bytes weights = (bytes)line->weights;
    for (int64_t next = 0; next < line->values; next += BLOCK, weights += in_bytes(line->weight_block_step)) {
        const int64_t value = next < last_block ? next : last_block;
        const bytes source = (bytes)(line->source + value);
        DECLARE_SUMS(sums);
        KB_EACH (v, VECTORS, VECTORS) {
            const kb_vf start = line->bias ? load((bytes)(line->bias + value), v) : kb_vf_set(0);
            KB_EACH (p, pixels, PIXELS) {
                SUM(sums, p, v) = start;
            }
        }
        if (one_triple) {
            bytes first = source + at, w = weights;
            for (int64_t i = line->rows; i > 0; i--) {
                add_triple(pixels, stride, sums, first, w, t);
                first += in_bytes(line->row_step);
                w += in_bytes(line->weight_row_step);
            }
        } else {
            add_any_taps(pixels, stride, sums, line, source, at, weights);
        }
        store_tile(pixels, sums, line, value, out);
    }
}

KB_INLINE void sum_tile_of(int pixels, const kb_depthwise_line *line, int64_t pixel) {
    const bool one_triple =
        line->taps == 3 && starts_triple(pixels, line, in_bytes(line->first + pixel * line->pixel_step));
    const bool slides = pixels > 1 && line->taps >= 3;
    if (slides && line->pixel_step == line->tap_step) {
        if (one_triple) {
            sum_tile(pixels, 1, true, line, pixel);
        } else {
            sum_tile(pixels, 1, false, line, pixel);
        }
    } else if (slides && one_triple && line->pixel_step == 2 * line->tap_step) {
        sum_tile(pixels, 2, true, line, pixel);
    } else {
        sum_tile(pixels, 0, false, line, pixel);
    }
}

/* Nearly every length is a sum of 6, 4 and 3. A narrower tile has too few sums to hide their latency. */
static void sum_line(const kb_depthwise_line *line) {
    for (int64_t pixel = 0; pixel < line->pixels;) {
        const int64_t left = line->pixels - pixel;
        if (left == 6 || (left >= 9 && left != 11)) {
            sum_tile_of(6, line, pixel);
            pixel += 6;
        } else if (left >= 4) {
            sum_tile_of(4, line, pixel);
            pixel += 4;
        } else if (left == 3) {
            sum_tile_of(3, line, pixel);
            pixel += 3;
        } else {
            sum_tile_of(1, line, pixel++);
        }
    }
    kb_simd_leave();
}

static int64_t block(void) {
    return BLOCK;
}

kb_depthwise_widener KB_WITH_ISA(kb_depthwise_widen);
void KB_WITH_ISA(kb_gemm_transpose)(const float *from, int64_t from_step, int64_t rows, int64_t cols,
                                    float *to, int64_t to_step);

const kb_depthwise_isa KB_WITH_ISA(kb_depthwise_isa) = {block, sum_line, KB_WITH_ISA(kb_depthwise_widen),
                                                        KB_WITH_ISA(kb_gemm_transpose),
                                                        KB_WITH_ISA(kb_epilogue)};
