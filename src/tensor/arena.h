/* The memory that the supervisor shares with its workers: one sparse file, which lives across cases. */
#ifndef KB_TENSOR_ARENA_H
#define KB_TENSOR_ARENA_H

#include <stdint.h>

#include "base/error.h"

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

#endif
