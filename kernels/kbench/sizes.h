/* Arithmetic on lengths and counts. */
#ifndef KBENCH_SIZES_H
#define KBENCH_SIZES_H

#include <stdint.h>

static inline int64_t kb_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t kb_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t kb_clamp(int64_t value, int64_t least, int64_t most) {
    return value < least ? least : kb_min(value, most);
}

/* How many units it takes to cover a length. A unit of 1 is common, and needs no division. */
static inline int64_t kb_count_of(int64_t length, int64_t unit) {
    return unit == 1 ? length : (length + unit - 1) / unit;
}

static inline int64_t kb_round_up(int64_t length, int64_t unit) {
    return kb_count_of(length, unit) * unit;
}

/* Steps through 2^n and 3 * 2^n, where tiles and cache blocks end: 16, 24, 32, 48 and so on. */
static inline int64_t kb_next_edge(int64_t edge) {
    return edge % 3 ? edge / 2 * 3 : edge / 3 * 4;
}

#endif
