/* The depthwise microkernel's register tile, and the ways to add taps to it. For its template only. */
#ifndef KB_CONV2D_DEPTHWISE_TILE_H
#define KB_CONV2D_DEPTHWISE_TILE_H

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

/* Unrolled copies take long to compile, so the ISAs that today's CPUs don't choose have none. */
#if defined(KB_ISA_scalar) || defined(KB_ISA_sse42) || defined(KB_ISA_avx)
#define UNROLLS false
#else
#define UNROLLS true
#endif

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
    __asm__ volatile("" : "+r"(at));
    return at;
}

/* sum + x * weight, in the sum's own register and in program order. With 16 registers, gcc otherwise moves
 * sums about, and clang puts the arithmetic off until after a branch, which spills its operands. */
KB_INLINE kb_vf accumulated(kb_vf sum, kb_vf x, kb_vf weight) {
#if defined(KB_ISA_avx2) && defined(__clang__)
    /* Given the choice, clang would store x to use it from memory. */
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(weight), "x"(x));
    return sum;
#elif defined(KB_ISA_avx2)
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(weight), "xm"(x));
    return sum;
#else
    return kb_vf_fma(x, weight, sum);
#endif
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
            SUM(sums, p, v) = accumulated(SUM(sums, p, v), x, tap == 0 ? w0 : tap == 1 ? w1 : w2);
        }
    }
}

KB_INLINE void add_window_row(window_shape shape, window w, tile_sums sums, int v, bytes first,
                              bytes weights) {
    const int last = last_input(shape);
    const kb_vf w0 = load(weights, v), w1 = shape.taps > 1 ? load(weights + w.weight_step, v) : w0,
                w2 = shape.taps > 2 ? load(weights + 2 * w.weight_step, v) : w0;
    /* One base serves four inputs, which saves additions. */
    const bytes three_steps = 3 * w.step;
    bytes base = first;
    KB_EACH (i, last + 1, 2 * PIXELS + 1) {
        if (i % 4 == 0) {
            base = opaque(i ? base + 4 * w.step : base);
        }
        if (__builtin_expect(i == 0 ? w.has_first : i < last || w.has_last, 1)) {
            const kb_vf x = load(base + (i % 4 == 3 ? three_steps : i % 4 * w.step), v);
            add_input(shape, sums, i, v, x, w0, w1, w2);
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

/* A whole 3 x 3 filter in its packed order, whose weights need no address arithmetic. */
KB_INLINE bool is_3x3(window_shape shape, const kb_depthwise_line *line) {
    return shape.taps == 3 && line->rows == 3 && line->weight_tap_step == BLOCK &&
           line->weight_row_step == 3 * BLOCK;
}

KB_INLINE void add_3x3(window_shape shape, window w, tile_sums sums, bytes first, bytes row_step,
                       bytes weights) {
    w.weight_step = in_bytes(BLOCK);
    KB_EACH (i, 3, 3) {
        KB_EACH (v, VECTORS, VECTORS) {
            add_window_row(shape, w, sums, v, first, weights + i * 3 * w.weight_step);
        }
        first = opaque(first + row_step);
    }
}

#endif
