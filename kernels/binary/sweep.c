/* The edge sweep of compare and minmax. It assumes no block size. */
#include <inttypes.h>
#include <stdio.h>

#include "definition.h"
#include "definitions.h"
#include "kbench/dtype.h"

enum {
    SHAPE_TEXT = KB_MAX_RANK * 21,
    UNROLLED_BYTES = 128, /* two 512-bit vectors */
};

typedef struct effort {
    int lengths;    /* a type's; 0 for every remainder */
    int repeats;    /* of those, and of the layouts */
    int broadcasts; /* random ones, for each type */
    int64_t large;  /* bytes in an operand, for threads and cache blocks */
} effort;

static const effort efforts[KB_LEVEL_COUNT] = {
    [KB_LEVEL_QUICK] = {1, 1, 1, 70 << 10},
    [KB_LEVEL_NORMAL] = {0, 1, 3, 200 << 10},
    [KB_LEVEL_LONG] = {0, 8, 100, 1 << 20},
};

typedef struct sweeper {
    const kb_field *fields;
    kb_level level;
    kb_random *random;
    kb_case_sink *sink;
    int op_count, type_count;
    kb_dtype types[KB_DTYPE_COUNT]; /* as the field lists them: bool, then the other bytes, then the rest */
    int64_t turns[KB_DTYPE_COUNT];  /* each type takes its operators in turn */
} sweeper;

static int count_words(const kb_field *field) {
    int count = 1;
    while (field->words[count]) {
        count++;
    }
    return count;
}

/* Complex types have only the first two. */
static int ops_for(const sweeper *self, kb_dtype type) {
    return kb_dtype_is_complex(type) ? 2 : self->op_count;
}

static int64_t elements_in(kb_dtype type, int64_t bytes) {
    return bytes / (int64_t)kb_dtype_size(type);
}

static void write_shape(kb_shape shape, char *text) {
    for (int axis = 0, used = 0; axis < shape.rank; axis++) {
        used += snprintf(text + used, (size_t)(SHAPE_TEXT - used), "%s%" PRId64, axis ? "x" : "",
                         shape.lengths[axis]);
    }
}

static void add(sweeper *self, kb_dtype type, kb_shape a, kb_shape b, int threads) {
    char a_text[SHAPE_TEXT], b_text[SHAPE_TEXT];
    write_shape(a, a_text);
    write_shape(b, b_text);
    self->sink->add(self->sink, "op=%s,dtype=%s,shape=%s,b_shape=%s,threads=%d",
                    self->fields[BINARY_OP].words[self->turns[type]++ % ops_for(self, type)],
                    kb_dtype_name(type), a_text, b_text, threads);
}

static kb_shape line(int64_t length) {
    return (kb_shape){1, {length}};
}

static kb_shape sheet(int64_t rows, int64_t cols) {
    return (kb_shape){2, {rows, cols}};
}

static void add_length(sweeper *self, kb_dtype type, int64_t length, int threads) {
    add(self, type, line(length), line(length), threads);
}

static void add_either_way(sweeper *self, kb_dtype type, kb_shape a, kb_shape b, int threads) {
    const bool swapped = kb_random_between(self->random, 0, 1);
    add(self, type, swapped ? b : a, swapped ? a : b, threads);
}

/* Every remainder by two 512-bit vectors, after none to two whole pairs. f32, which most kernels take,
 * gets every length up to past eight vectors. Then one length for each operator that is longer than any
 * unrolled loop. */
static void sweep_lengths(sweeper *self, kb_dtype type) {
    const effort *e = &efforts[self->level];
    const int64_t period = elements_in(type, UNROLLED_BYTES);
    for (int i = 0; i < e->lengths; i++) {
        add_length(self, type, kb_random_between(self->random, 1, 2 * period), 1);
    }
    for (int64_t pass = 0; pass < e->repeats && e->lengths == 0; pass++) {
        for (int64_t length = 1; length <= (type == KB_F32 ? 4 * period + 2 : period); length++) {
            const int64_t whole = e->repeats > 1                  ? pass
                                  : type == KB_F32 || length == 1 ? 0
                                                                  : kb_random_between(self->random, 0, 2);
            add_length(self, type, whole * period + length, 1);
        }
    }
    const int ops = self->level == KB_LEVEL_QUICK && type != KB_F32 ? 2 : ops_for(self, type);
    for (int i = 0; i < ops; i++) {
        add_length(self, type, kb_random_between(self->random, 4 * period + 1, 8 * period), 1);
    }
}

/* A scalar on either side; for f32 and f16 or at the long level, with every operator. */
static void sweep_scalars(sweeper *self, kb_dtype type) {
    const int64_t period = elements_in(type, UNROLLED_BYTES);
    if (self->level == KB_LEVEL_QUICK) {
        add_either_way(self, type, line(kb_random_between(self->random, period + 1, 5 * period)), line(1), 1);
        return;
    }
    const bool every_op = type == KB_F32 || type == KB_F16 || self->level == KB_LEVEL_LONG;
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < (every_op ? ops_for(self, type) : 2); i++) {
            const kb_shape many = line(kb_random_between(self->random, period + 1, 5 * period));
            add(self, type, side ? line(1) : many, side ? many : line(1), 1);
        }
    }
}

/* Rows of `cols` elements against one row, against one column, or a column against a row. */
static void add_layout(sweeper *self, kb_dtype type, int64_t layout, int64_t cols, int64_t bytes,
                       int threads) {
    const int64_t rows = elements_in(type, bytes) / cols + kb_random_between(self->random, 2, 5);
    add_either_way(self, type, layout == 2 ? line(cols) : sheet(rows, cols),
                   layout ? sheet(rows, 1) : line(cols), threads);
}

/* A few elements; a few vectors; whole vectors; many vectors and a tail. */
static int64_t row_length(const sweeper *self, kb_dtype type, int64_t sort) {
    const int64_t period = elements_in(type, UNROLLED_BYTES);
    return sort == 0   ? kb_random_between(self->random, 2, 7)
           : sort == 1 ? kb_random_between(self->random, 8, 2 * period)
           : sort == 2 ? 2 * period
                       : kb_random_between(self->random, 8 * period + 1, 9 * period);
}

/* Each layout with each sort of row for f32; the other types share those out. */
static void sweep_layouts(sweeper *self, kb_dtype type) {
    const bool quick = self->level == KB_LEVEL_QUICK;
    const int every = self->level == KB_LEVEL_LONG || (type == KB_F32 && !quick) ? 1 : quick ? 12 : 4;
    for (int i = 0; i < 12 * efforts[self->level].repeats; i++) {
        if ((i + i / 4 * (every == 4) + (int)type) % every == 0) {
            const int64_t cols = row_length(self, type, i % 4);
            add_layout(self, type, i / 4 % 3, cols,
                       kb_random_between(self->random, 0, quick ? 600 : 24 << 10), 1);
        }
    }
}

/* Leaves out some of the leading axes of length 1. */
static kb_shape trimmed(const sweeper *self, kb_shape shape) {
    while (shape.rank > 1 && shape.lengths[0] == 1 && kb_random_between(self->random, 0, 1)) {
        shape.rank--;
        for (int axis = 0; axis < shape.rank; axis++) {
            shape.lengths[axis] = shape.lengths[axis + 1];
        }
    }
    return shape;
}

/* On each axis, a is broadcast, or b, or neither; with `unmergeable`, never as on the axis before. */
static void add_broadcast(sweeper *self, kb_dtype type, int rank, bool unmergeable, int64_t most,
                          int threads) {
    kb_shape shapes[2] = {{.rank = rank}, {.rank = rank}};
    const int64_t long_axis = kb_random_between(self->random, 0, rank - 1);
    int64_t count = 1, broadcast = kb_random_between(self->random, 0, 2);
    for (int axis = 0; axis < rank; axis++) {
        const int64_t length =
            kb_random_between(self->random, unmergeable ? 2 : 1, rank > 6 ? 2 + axis % 2 : 4);
        shapes[0].lengths[axis] = shapes[1].lengths[axis] = length;
        count *= axis == long_axis ? 1 : length;
    }
    shapes[0].lengths[long_axis] = shapes[1].lengths[long_axis] =
        kb_random_between(self->random, most / 2, most) / count + 2;
    for (int axis = 0; axis < rank; axis++) {
        broadcast = (broadcast + kb_random_between(self->random, unmergeable, 2)) % 3;
        if (broadcast < 2) {
            shapes[broadcast].lengths[axis] = 1;
        }
    }
    add(self, type, trimmed(self, shapes[0]), trimmed(self, shapes[1]), threads);
}

static void sweep_broadcasts(sweeper *self, kb_dtype type) {
    const bool quick = self->level == KB_LEVEL_QUICK;
    for (int i = 0; i < efforts[self->level].broadcasts * (type == KB_F32 && !quick ? 4 : 1); i++) {
        const int rank = 3 + (i + (int)type) % (KB_MAX_RANK - 2);
        add_broadcast(self, type, rank, i % 3 != 2,
                      elements_in(type, quick ? 256 : 64 << kb_random_between(self->random, 1, 9)), 1);
    }
}

/* Large enough to be cut up, in each way that a kernel might. Every other case is f32. */
static void sweep_large(sweeper *self) {
    const effort *e = &efforts[self->level];
    if (self->level == KB_LEVEL_QUICK) {
        add_layout(self, KB_F64, 0, 3, e->large, 2);
        return;
    }
    int first_wide = 0;
    while (kb_dtype_size(self->types[first_wide]) == 1) {
        first_wide++;
    }
    for (int i = 0; i < 10 * e->repeats; i++) {
        const kb_dtype type =
            i % 2 ? self->types[kb_random_between(self->random, first_wide, self->type_count - 1)] : KB_F32;
        const int64_t count = elements_in(type, e->large) + kb_random_between(self->random, 1, 999);
        const int threads = 2 + i / 2 % 2;
        if (i % 10 < 2) {
            add_either_way(self, type, line(count), line(i % 2 ? 1 : count), threads);
        } else if (i % 10 < 8) {
            add_layout(self, type, i % 3, row_length(self, type, i % 10 < 5 ? 0 : 3), e->large, threads);
        } else {
            add_broadcast(self, type, 4 + i % 2, true, count, threads);
        }
    }
    /* Rows longer than a cache block; more threads than elements; over a million elements. */
    const int64_t cols = kb_random_between(self->random, 9000, 17000);
    add_layout(self, KB_F64, cols % 3, cols, 0, 3);
    add_length(self, KB_F32, 2, 3);
    add_length(self, KB_F32, (1 << 20) + kb_random_between(self->random, 1, 999), 1);
    if (self->level == KB_LEVEL_LONG) {
        /* Beyond a last-level cache, where kernels turn to streaming stores. */
        for (int i = 1; i < self->type_count; i++) {
            const kb_dtype type = self->types[i];
            add_length(self, type, elements_in(type, 17 << 20) + kb_random_between(self->random, 1, 999),
                       1 + i % 2);
        }
    }
}

/* Without broadcasting, all axes merge into one. */
static void sweep_very_long(const sweeper *self) {
    const char *op = self->fields[BINARY_OP].words[0];
    self->sink->add(self->sink, KB_VERY_LONG "op=%s,shape=%d", op, kb_costly_length(self->level));
    if (self->level == KB_LEVEL_LONG) {
        self->sink->add(self->sink, KB_VERY_LONG "op=%s,shape=%dx1,b_shape=2", op, KB_PAST_2_24);
    }
}

/* A variant gets the first that it supports of those with a broadcast row, and then of the flat ones, where b
 * is huge too. */
static void sweep_huge(const sweeper *self, long long length, const char *row) {
    /* From f32, in which an unsigned offset in bytes wraps too. */
    int first = 0;
    while (self->types[first] != KB_F32) {
        first++;
    }
    for (int step = 0; step < self->type_count; step++) {
        const int type = (first + step) % self->type_count;
        for (int i = 0; i < ops_for(self, self->types[type]); i++) {
            self->sink->add(self->sink, KB_HUGE "op=%s,dtype=%s,shape=%lld%s",
                            self->fields[BINARY_OP].words[i], self->fields[BINARY_DTYPE].words[type], length,
                            row);
        }
    }
}

static void sweep_degenerate(sweeper *self) {
    static const kb_shape pairs[][2] = {
        {{1, {0}}, {1, {0}}},           {{3, {3, 0, 5}}, {2, {1, 5}}},
        {{3, {1, 1, 1}}, {1, {1}}},     {{1, {1}}, {1, {0}}},
        {{2, {0, 1}}, {1, {40}}},       {{2, {7, 1}}, {2, {7, 0}}},
        {{4, {1, 37, 1, 1}}, {1, {1}}}, {{1, {45}}, {8, {1, 1, 1, 1, 1, 1, 1, 45}}},
    };
    const size_t count = self->level == KB_LEVEL_QUICK ? 3 : sizeof pairs / sizeof pairs[0];
    for (size_t i = 0; i < count; i++) {
        add(self, KB_F32, pairs[i][0], pairs[i][1], 1 + (i == 1));
    }
    for (int i = 0; i < self->type_count && self->level != KB_LEVEL_QUICK; i++) {
        if (self->types[i] != KB_F32) {
            add_length(self, self->types[i], 0, 1);
        }
    }
}

void kb_binary_draw_cases(const kb_field *fields, kb_level level, kb_random *random, kb_case_sink *sink) {
    sweeper self = {
        fields, level, random, sink, count_words(&fields[BINARY_OP]), count_words(&fields[BINARY_DTYPE]),
        {0},    {0}};
    for (int i = 0; i < self.type_count; i++) {
        kb_dtype_from_name(fields[BINARY_DTYPE].words[i], &self.types[i]);
    }
    sweep_degenerate(&self);
    for (int i = 0; i < self.type_count; i++) {
        const kb_dtype type = self.types[i];
        self.turns[type] = kb_random_between(self.random, 0, self.op_count - 1);
        sweep_lengths(&self, type);
        sweep_scalars(&self, type);
        sweep_layouts(&self, type);
        sweep_broadcasts(&self, type);
    }
    sweep_large(&self);
    if (level != KB_LEVEL_QUICK) {
        sweep_very_long(&self);
        sweep_huge(&self, KB_PAST(31, 32768), "x32768,b_shape=32768");
        sweep_huge(&self, KB_PAST(31, 1) + 64, "");
    }
}
