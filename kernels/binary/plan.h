/* How one problem is cut into jobs for an ISA's loops. All ISAs share this baseline code. */
#ifndef KB_BINARY_PLAN_H
#define KB_BINARY_PLAN_H

#include "kbench/sizes.h"
#include "loops.h"

enum {
    KB_BINARY_LINE_BYTES = 64,
    /* The most of one operand that is repeated into a buffer. Two such and their sources stay in L1. */
    KB_BINARY_TILE_BYTES = 8 << 10,
    /* The least output in a row that is streamed. */
    KB_BINARY_STREAMED_ROW_BYTES = 256,
};

typedef enum kb_binary_path {
    KB_BINARY_RUNS,    /* a piece is part of one long row */
    KB_BINARY_ROWS,    /* several whole rows */
    KB_BINARY_PERIODS, /* short rows against one row, which is repeated until it fills whole blocks */
    KB_BINARY_TILES,   /* any other short rows: the broadcast operands are repeated into buffers */
} kb_binary_path;

typedef struct kb_binary_axis {
    int64_t length;
    int64_t steps[2]; /* of each operand, in bytes; 0 where it is broadcast */
} kb_binary_axis;

/* How an operand's part of a piece gets into a buffer. Without repeats, it is read where it lies. */
typedef struct kb_binary_expansion {
    int count;
    int64_t inner_bytes;                       /* of the source, in the axes after the cut */
    int64_t total_bytes;                       /* of the whole operand */
    kb_binary_repeat repeats[KB_MAX_AXES / 2]; /* innermost first; broadcast axes are never neighbours */
} kb_binary_expansion;

/* A piece is up to `chunk` places on the axis `cut`, with all of the axes after it. */
typedef struct kb_binary_plan {
    const kb_binary_isa *isa;
    kb_binary_loop *loop;
    kb_binary_job job; /* its op, form, infinity and invert */
    kb_binary_path path;
    bool swapped; /* the loops' a is the problem's b */
    bool streams;
    int threads, rank, cut;
    int64_t size, out_size; /* of an element */
    int64_t block, inner;   /* elements in a block; in the axes after the cut */
    int64_t unit;        /* the fewest elements that make whole blocks and whole cache lines of the output */
    int64_t ways;        /* how many rows are streamed side by side */
    int64_t slice;       /* elements that a stream advances by in one turn */
    int64_t period;      /* elements in the repeated row */
    int64_t piece_bytes; /* the most of one full operand */
    int64_t chunk, chunks, pieces;
    kb_binary_axis
        axes[KB_MAX_AXES]; /* none has length 1, unless all have; neighbours broadcast differently */
    kb_binary_expansion expansions[2];
} kb_binary_plan;

void kb_binary_make_plan(const kb_binary_isa *isa, const kb_binary *problem, kb_binary_plan *plan);
void kb_binary_run_plan(const kb_binary_plan *plan, const kb_binary *problem);

#endif
