/* The shared memory, and one case's tensors in it: where they go, and what surrounds them. */
#ifndef KB_TENSOR_PLACEMENT_H
#define KB_TENSOR_PLACEMENT_H

#include <stdint.h>

#include "base/error.h"
#include "tensor/layout.h"

typedef struct kb_arena {
    int fd;
    char *base; /* moves when the arena grows */
    int64_t size;
} kb_arena;

bool kb_arena_open(kb_arena *arena, kb_error *error);
/* Only address space is taken: pages come when they are touched. */
bool kb_arena_reserve(kb_arena *arena, int64_t size, kb_error *error);
/* Gives every page back, so that the next ones come from the NUMA node of whoever touches them. */
void kb_arena_clear(kb_arena *arena);
void kb_arena_close(kb_arena *arena);

/* A signalling NaN: it spreads if it is read, and changes if arithmetic passes over it in place. */
#define KB_POISON 0x7fa5a5a5U
/* About 1.5e16: harmless times 0, and far from any right answer. */
#define KB_JUNK 0x5a5a5a5aU
/* For a kernel's own memory, whose type is unknown: repeated, it is a NaN in every floating type. */
#define KB_HEAP_POISON 0x7ffbU

/* The first two are f32 values. This gives four bytes that repeat to the like of one in any type. */
uint32_t kb_pattern_for(kb_dtype type, uint32_t pattern);

enum {
    KB_MAX_ALLOWANCE = 4096
};

typedef enum kb_position {
    KB_ALIGNED,    /* on a cache line, with accessible margins */
    KB_MISALIGNED, /* aligned no better than it must be, with accessible margins */
    KB_AT_END,     /* the last byte is followed by a guard page */
    KB_AT_START,   /* the first byte follows a guard page */
} kb_position;

typedef struct kb_placement_options {
    kb_position position;
    int64_t alignment, overread; /* a variant's allowances, or 0 */
    uint32_t gap_pattern;        /* fills margins, and gaps between rows */
    uint32_t output_pattern;     /* fills tensors that are only written */
} kb_placement_options;

typedef struct kb_placement {
    kb_arena *arena;
    int count;
    kb_tensor tensors[KB_MAX_TENSORS];
    kb_window windows[KB_MAX_TENSORS];
    int64_t regions[KB_MAX_TENSORS + 1]; /* where each tensor's share of the arena starts, then the end */
    kb_placement_options options;
} kb_placement;

/* Lays the case out. Takes no memory yet. */
void kb_placement_plan(kb_placement *placement, kb_arena *arena, const kb_tensor *tensors, int count);
/* The most shared memory that the case will touch. */
double kb_placement_bytes(const kb_placement *placement);
bool kb_placement_open(kb_placement *placement, kb_error *error);
void kb_placement_close(kb_placement *placement);
/* Whether an open placement is small enough to move on, and the move: to the next stretch of the arena, and
 * so to other physical pages. The tensors have to be placed and written again. */
bool kb_placement_can_advance(const kb_placement *placement);
bool kb_placement_advance(kb_placement *placement, kb_error *error);

/* Chooses the tensors' addresses. Their contents are undefined until they are written. */
void kb_placement_move(kb_placement *placement, kb_placement_options options);
/* Writes one tensor and its surroundings. `dense` is not used for a tensor that is only written. */
void kb_placement_write(const kb_placement *placement, int tensor, const void *dense);
void kb_placement_read(const kb_placement *placement, int tensor, void *dense);

/* How many sets of values a tensor needs for timing: 1 to restore it, more to rotate, or 0. */
int kb_refresh_sets(const kb_tensor *tensor);
/* Keeps the tensor's present values as one of those sets, until the next move. */
void kb_placement_keep_set(kb_placement *placement, int tensor, int set);

/* Bytes around a tensor that no longer hold the gap pattern. Offsets are from its first element. */
typedef struct kb_damage {
    int64_t bytes, first, last;
} kb_damage;

kb_damage kb_placement_damage(const kb_placement *placement, int tensor);

#endif
