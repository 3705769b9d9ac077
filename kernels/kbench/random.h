/* Seeded random numbers that are the same on every machine. */
#ifndef KBENCH_RANDOM_H
#define KBENCH_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

/* The index-th number of stream `seed`, by SplitMix64. With no state, a loop can draw in parallel. */
static inline uint64_t kb_random_at(uint64_t seed, uint64_t index) {
    uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

/* This struct never grows. */
typedef struct kb_random {
    uint64_t seed, drawn;
} kb_random;

static inline uint64_t kb_random_next(kb_random *random) {
    return kb_random_at(random->seed, random->drawn++);
}

/* A number from 0 to limit - 1. */
static inline int64_t kb_random_below(kb_random *random, int64_t limit) {
    return (int64_t)(kb_random_next(random) % (uint64_t)limit);
}

/* A number from `least` to `most`. */
static inline int64_t kb_random_between(kb_random *random, int64_t least, int64_t most) {
    return least + kb_random_below(random, most - least + 1);
}

/* The same as an int, which %d prints. */
static inline int kb_random_int(kb_random *random, int least, int most) {
    return (int)kb_random_between(random, least, most);
}

static inline bool kb_random_one_in(kb_random *random, int64_t odds) {
    return kb_random_below(random, odds) == 0;
}

/* A length that passes a block's edge by a tail, for vectors of up to 64 lanes. */
static inline int64_t kb_random_past(kb_random *random, int64_t edge) {
    return edge + kb_random_between(random, 1, 63);
}

/* An index below `length`: the last half of the time, since tails are where kernels leave their main loop. */
static inline int64_t kb_random_tail_or_any(kb_random *random, int64_t length) {
    return kb_random_next(random) & 1 ? length - 1 : kb_random_below(random, length);
}

#endif
