/* What each ISA gives the driver: loops over whole blocks, and a way to repeat an operand into a buffer. */
#ifndef KB_BINARY_LOOPS_H
#define KB_BINARY_LOOPS_H

#include "kbench/dtype.h"

enum {
    KB_BINARY_BLOCK_VECTORS = 4, /* of each operand */
    KB_BINARY_MOST_BYTES = 256,  /* in a vector of any ISA */
    KB_BINARY_LOOKUP_BYTES = 16, /* how far one shuffle reaches */
};

typedef enum kb_binary_form {
    KB_BINARY_PAIRS,  /* each block of a meets its own block of b */
    KB_BINARY_SPLAT,  /* a line of a meets one element of b, held in registers */
    KB_BINARY_STRIPS, /* a line of a meets one block of b, held in registers */
} kb_binary_form;

/* `lines` times, a block at each multiple of `stride` below `end`. Neither count is 0. */
typedef struct kb_binary_job {
    const char *a, *b;
    char *out;
    int64_t lines;
    int64_t a_step, b_step, out_step; /* bytes between lines */
    int64_t stride, end;              /* in elements; only strips have a stride other than one block */
    /* Never ne; le and ge only for floats; gt and ge not for pairs. The plan rewrites the others. */
    kb_binary_op op;
    kb_binary_form form;
    uint16_t infinity; /* the bits of f16's or bf16's */
    bool invert;       /* a comparison stores the opposite */
    bool fetch_out;    /* out is too large for L2, so its lines are asked for before the stores need them */
    bool stream;       /* stores bypass the caches; each line of out then starts a cache line */
} kb_binary_job;

typedef void kb_binary_loop(const kb_binary_job *job);

/* One broadcast axis: each unit of the source appears `times` times in a row. */
typedef struct kb_binary_repeat {
    int64_t unit, times;                 /* bytes; a count */
    int64_t units_at_once;               /* by one shuffle; 0 for units too long to shuffle */
    int64_t store_step;                  /* the bytes of a shuffled vector that hold whole units */
    uint8_t order[KB_BINARY_MOST_BYTES]; /* of that shuffle */
} kb_binary_repeat;

typedef struct kb_binary_isa {
    kb_binary_loop *loops[KB_DTYPE_COUNT]; /* NULL for a type that the ISA leaves to others */
    /* These two are NULL for scalar code, whose block is one element. */
    int64_t (*vector_bytes)(void);
    /* Repeats `bytes` bytes of units. It may read and write up to one vector beyond them. */
    void (*repeat)(const kb_binary_repeat *how, const char *from, int64_t bytes, char *to);
    bool streams;
} kb_binary_isa;

static inline int kb_binary_size(kb_dtype type) {
    return (int)kb_dtype_size(type);
}

static inline bool kb_binary_compares(kb_binary_op op) {
    return op < KB_OP_MAX;
}

/* Whether a job may ask for this. */
static inline bool kb_binary_has_loop(kb_dtype type, kb_binary_op op, bool held) {
    if (op == KB_OP_EQ || kb_dtype_is_complex(type)) {
        return op == KB_OP_EQ && type != KB_S8;
    }
    const bool or_equal = op == KB_OP_LE || op == KB_OP_GE, greater = op == KB_OP_GT || op == KB_OP_GE;
    return op != KB_OP_NE && (!or_equal || kb_dtype_is_float(type)) && (!greater || held);
}

#endif
