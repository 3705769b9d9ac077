/* Shared by the files that fill gemm's matrices for the judge. */
#ifndef KB_GEMM_FILL_H
#define KB_GEMM_FILL_H

#include "definition.h"

typedef struct gemm_array {
    kb_dtype type;
    void *values;
    int64_t count;
} gemm_array;

typedef struct gemm_operands {
    gemm_terms t;
    gemm_array a, b, c; /* c is empty where it is not read */
    double best_sum;    /* from kb_post_best_sum; INFINITY without an epilogue */
} gemm_operands;

/* The rows of one A or the columns of one B: the lines whose dot products make C. */
typedef struct gemm_lines {
    gemm_array of;
    int64_t first, count, between, length, step;
} gemm_lines;

static inline gemm_lines gemm_rows_of_a(const gemm_operands *o, int64_t item) {
    return (gemm_lines){o->a, item * o->t.m * o->t.k, o->t.m, o->t.k, o->t.k, 1};
}

static inline gemm_lines gemm_columns_of_b(const gemm_operands *o, int64_t item) {
    return (gemm_lines){o->b, item * o->t.k * o->t.n, o->t.n, 1, o->t.k, o->t.n};
}

static inline int64_t gemm_index(const gemm_lines *in, int64_t line, int64_t place) {
    return in->first + line * in->between + place * in->step;
}

static inline void gemm_set(const gemm_lines *in, int64_t line, int64_t place, double value) {
    kb_element_set(in->of.type, in->of.values, gemm_index(in, line, place), value);
}

typedef struct gemm_range {
    int64_t least, most;
} gemm_range;

typedef struct gemm_ranges {
    gemm_range a, b, c;
} gemm_ranges;

/* All that the integer types may hold. */
gemm_ranges kb_gemm_integer_ranges(const gemm_terms *t);

/* These two return the root mean square of alpha * A * B + beta * C. */

/* Whole numbers from these ranges. If their sums would be far above `best_sum`, most products cancel. */
double kb_gemm_fill_whole(const gemm_operands *o, gemm_ranges ranges, kb_random *random);
/* For the integer types: the ends of their ranges, in whole lines too. `round` is 0 or 1. */
double kb_gemm_fill_extremes(const gemm_operands *o, int round, kb_random *random);

#endif
