/* Strided copies, for the layouts that gemm's packers can't read. */
#include <string.h>

#include "task.h"

static inline __attribute__((always_inline)) void move_units(size_t size, int64_t rows, int64_t cols,
                                                             kb_conv_units from, kb_conv_units to) {
    for (int64_t i = 0; i < rows; i++) {
        const char *source = from.at + i * from.row_step;
        char *target = to.at + i * to.row_step;
#pragma GCC unroll 4
        for (int64_t j = 0; j < cols; j++) {
            memcpy(target + j * to.col_step, source + j * from.col_step, size);
        }
    }
}

void kb_conv_move(int64_t size, int64_t rows, int64_t cols, kb_conv_units from, kb_conv_units to) {
    if (size == 1) {
        move_units(1, rows, cols, from, to);
    } else if (size == 2) {
        move_units(2, rows, cols, from, to);
    } else if (size == 4) {
        move_units(4, rows, cols, from, to);
    } else if (size == 16) {
        move_units(16, rows, cols, from, to);
    } else {
        move_units(KB_CONV_LINE_BYTES, rows, cols, from, to);
    }
}

void kb_conv_move_words(int64_t rows, int64_t cols, char *from, int64_t from_step, char *to,
                        int64_t to_step) {
    const int64_t size = cols % 4 == 0 ? 16 : 4;
    kb_conv_move(size, cols * 4 / size, rows, (kb_conv_units){from, size, from_step},
                 (kb_conv_units){to, size, to_step});
}
