/* The depthwise microkernel, and the copy that widens its inputs to f32. */
#include "depthwise_isa.h"
#include "simd/convert.h"

/* A block is a cache line where two vectors can fill one, so that no line has to stay in L1 for later. */
#if defined(KB_ISA_avx512) || defined(KB_ISA_sve)
#define VECTORS 1
#else
#define VECTORS 2
#endif
#define BLOCK (VECTORS * kb_vf_lanes())

/* The sums and one tap's weights fill 16 registers. Without FMA, a product needs one too. */
#if KB_VF_REGISTERS > 16 || defined(__FMA__)
#define PIXELS 7
#else
#define PIXELS 6
#endif

/* SVE vectors can't be array elements, so a pixel's sums are variables, reached through their addresses. */
typedef kb_vf *const *block_sums;
#define DECLARE_BLOCK(name)                             \
    kb_vf name##_0 = kb_vf_set(0), name##_1 = name##_0; \
    kb_vf *const name[2] = {&name##_0, &name##_1}

KB_INLINE void add_tap(int pixels, bool at_edge, const block_sums *sums, const float *row, int64_t at,
                       int64_t pixel_step, int64_t end, const float *weights) {
    DECLARE_BLOCK(weight);
    KB_EACH (v, VECTORS, VECTORS) {
        *weight[v] = kb_vf_load(weights + v * kb_vf_lanes());
    }
    KB_EACH (p, pixels, PIXELS) {
        const int64_t offset = at + p * pixel_step;
        if (!at_edge || (uint64_t)offset < (uint64_t)end) {
            KB_EACH (v, VECTORS, VECTORS) {
                *sums[p][v] =
                    kb_vf_fma(kb_vf_load(row + offset + v * kb_vf_lanes()), *weight[v], *sums[p][v]);
            }
        }
    }
}

KB_INLINE void sum_tile(int pixels, const kb_depthwise_line *line, int64_t pixel) {
    const int64_t step = line->pixel_step, first = line->first + pixel * step;
    const int64_t inner_end = line->end > (pixels - 1) * step ? line->end - (pixels - 1) * step : 0;
    const int64_t last_block = line->values - BLOCK;
    const float *weights = line->weights;
    for (int64_t next = 0; next < line->values; next += BLOCK, weights += line->weight_block_step) {
        const int64_t value = next < last_block ? next : last_block;
        DECLARE_BLOCK(p0);
        DECLARE_BLOCK(p1);
        DECLARE_BLOCK(p2);
        DECLARE_BLOCK(p3);
        DECLARE_BLOCK(p4);
        DECLARE_BLOCK(p5);
        DECLARE_BLOCK(p6);
        const block_sums sums[] = {p0, p1, p2, p3, p4, p5, p6};
        for (int64_t i = 0; i < line->rows; i++) {
            const float *row = line->source + i * line->row_step + value;
            for (int64_t j = 0; j < line->taps; j++) {
                const int64_t at = first + j * line->tap_step;
                const float *tap = weights + i * line->weight_row_step + j * line->weight_tap_step;
                if (__builtin_expect((uint64_t)at < (uint64_t)inner_end, 1)) {
                    add_tap(pixels, false, sums, row, at, step, line->end, tap);
                } else {
                    add_tap(pixels, true, sums, row, at, step, line->end, tap);
                }
            }
        }
        float *out = line->out + pixel * line->out_step + value;
        const int64_t out_step = line->out_step;
        KB_EACH (p, pixels, PIXELS) {
            KB_EACH (v, VECTORS, VECTORS) {
                kb_vf_store(out + p * out_step + v * kb_vf_lanes(), *sums[p][v]);
            }
        }
    }
}

/* Tiles are as equal as they can be: a narrow one has too few sums to hide their latency. */
static void sum_line(const kb_depthwise_line *line) {
    int64_t pixel = 0;
    for (int64_t tiles = (line->pixels + PIXELS - 1) / PIXELS; tiles > 0; tiles--) {
        const int64_t left = line->pixels - pixel, width = tiles > 2 ? PIXELS : (left + tiles - 1) / tiles;
        KB_EACH (less, PIXELS, PIXELS) {
            if (width == PIXELS - less) {
                sum_tile(PIXELS - less, line, pixel);
            }
        }
        pixel += width;
    }
    kb_simd_leave();
}

KB_INLINE void widen_as(kb_dtype type, const char *from, int64_t from_step, int64_t rows, int64_t cols,
                        float *to, int64_t to_step) {
    const int64_t lanes = kb_vf_lanes(), size = kb_type_bytes(type);
    for (int64_t i = 0; i < rows; i++) {
        const char *row = from + i * from_step * size;
        float *wide = to + i * to_step;
        if (cols < lanes) {
            kb_vf_store_first(wide, kb_vf_load_first_as(type, row, cols), cols);
            continue;
        }
#pragma GCC unroll 2
        for (int64_t j = 0; j < cols - lanes; j += lanes) {
            kb_vf_store(wide + j, kb_vf_load_as(type, row + j * size));
        }
        kb_vf_store(wide + cols - lanes, kb_vf_load_as(type, row + (cols - lanes) * size));
    }
}

static void widen(kb_dtype type, const void *from, int64_t from_step, int64_t rows, int64_t cols, float *to,
                  int64_t to_step) {
    if (from_step == cols && to_step == cols) {
        cols *= rows;
        rows = 1;
    }
    if (type == KB_F32) {
        widen_as(KB_F32, from, from_step, rows, cols, to, to_step);
    } else if (type == KB_F16) {
        widen_as(KB_F16, from, from_step, rows, cols, to, to_step);
    } else {
        widen_as(KB_S8, from, from_step, rows, cols, to, to_step);
    }
    kb_simd_leave();
}

static int64_t block(void) {
    return BLOCK;
}

void KB_WITH_ISA(kb_gemm_transpose)(const float *from, int64_t from_step, int64_t rows, int64_t cols,
                                    float *to, int64_t to_step);

const kb_depthwise_isa KB_WITH_ISA(kb_depthwise_isa) = {
    block, sum_line, widen, KB_WITH_ISA(kb_gemm_transpose), KB_WITH_ISA(kb_epilogue)};
