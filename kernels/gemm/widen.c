/* Widens small operands and old values of C. This is baseline code, which the compiler vectorises. */
#include <string.h>

#include "plan.h"

/* The element's value, or for floats the bits of an f32. */
static inline uint32_t widened(kb_dtype type, const void *array, int64_t index) {
    uint32_t word = 0;
    switch (type) {
    case KB_U8:
        return ((const uint8_t *)array)[index];
    case KB_S8:
        return (uint32_t)(int32_t)((const int8_t *)array)[index];
    case KB_S16:
        return (uint32_t)(int32_t)((const int16_t *)array)[index];
    case KB_BF16:
        return (uint32_t)((const uint16_t *)array)[index] << 16;
    default:
        memcpy(&word, (const uint32_t *)array + index, sizeof word);
        return word;
    }
}

static inline __attribute__((always_inline)) void
widen_line(kb_dtype from_type, const void *from, int64_t step, int64_t length, bool to_halves, void *to) {
#pragma omp simd
    for (int64_t i = 0; i < length; i++) {
        if (to_halves) {
            ((uint16_t *)to)[i] = (uint16_t)widened(from_type, from, i * step);
        } else {
            ((uint32_t *)to)[i] = widened(from_type, from, i * step);
        }
    }
}

static inline __attribute__((always_inline)) void widen_rows(kb_dtype from_type, const kb_gemm_view *from,
                                                             int64_t rows, int64_t cols, bool to_halves,
                                                             char *to, int64_t row_bytes) {
    for (int64_t i = 0; i < rows; i++) {
        const void *row = kb_gemm_view_from(*from, i, 0).at;
        if (from->col_step == 1) {
            widen_line(from_type, row, 1, cols, to_halves, to + i * row_bytes);
        } else {
            widen_line(from_type, row, from->col_step, cols, to_halves, to + i * row_bytes);
        }
    }
}

void kb_gemm_widen(const kb_gemm_view *from, int64_t rows, int64_t cols, kb_dtype type, void *to,
                   int64_t to_step) {
    const int64_t row_bytes = to_step * kb_gemm_size_of(type);
    if (from->type == KB_U8 && type == KB_S16) {
        widen_rows(KB_U8, from, rows, cols, true, to, row_bytes);
    } else if (from->type == KB_S8 && type == KB_S16) {
        widen_rows(KB_S8, from, rows, cols, true, to, row_bytes);
    } else if (from->type == KB_U8) {
        widen_rows(KB_U8, from, rows, cols, false, to, row_bytes);
    } else if (from->type == KB_S8) {
        widen_rows(KB_S8, from, rows, cols, false, to, row_bytes);
    } else if (from->type == KB_S16) {
        widen_rows(KB_S16, from, rows, cols, false, to, row_bytes);
    } else if (from->type == KB_BF16) {
        widen_rows(KB_BF16, from, rows, cols, false, to, row_bytes);
    } else {
        widen_rows(KB_S32, from, rows, cols, false, to, row_bytes);
    }
}
