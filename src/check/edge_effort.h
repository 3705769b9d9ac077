/* How far the edge sweep goes at each level. */
#ifndef KB_CHECK_EDGE_EFFORT_H
#define KB_CHECK_EDGE_EFFORT_H

#include "kbench/family.h"

/* Volumes are products of the axes' lengths. */
typedef struct effort {
    int64_t every_length_to; /* normal: past two unrolled rows of four 512-bit vectors */
    int64_t longest_axis;
    double long_volume, large_volume, flat_volume;
    int small_cases, large_cases, gap_cases;
    int draws;         /* cases with random settings, for each one with the defaults */
    bool all_pairs;    /* of settings, each in a case of its own */
    int widest_vector; /* in elements: every setting of a plugin's family meets every remainder by this */
} effort;

static const effort efforts[KB_LEVEL_COUNT] = {
    [KB_LEVEL_QUICK] = {18, 1 << 10, 5e4, 1e6, 1e4, 60, 4, 2, 1, false, 0},
    [KB_LEVEL_NORMAL] = {130, 1 << 14, 2e5, 2e7, 2.1e6, 400, 18, 10, 1, true, 64},
    [KB_LEVEL_LONG] = {520, 1 << 14, 2e7, 4e8, 3.4e7, 8000, 120, 100, 4, true, 256},
};

#endif
