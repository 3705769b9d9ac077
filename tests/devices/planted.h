/* The arguments of the one kernel of planted.c. */
#ifndef KB_TESTS_PLANTED_H
#define KB_TESTS_PLANTED_H

#include <stdint.h>

typedef struct planted_arguments {
    int32_t m, n, k, lda, ldb, ldc;
    /* All 0 in a sound kernel. The first four are done by the thread of C's last element. */
    int32_t skips, adds_one, writes_a;
    int32_t stray_offset; /* in C, where it adds a product */
    int32_t extra_depth;
} planted_arguments;

#endif
