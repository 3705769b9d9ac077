/* The arguments of the one kernel of planted.c. */
#ifndef KB_TESTS_PLANTED_H
#define KB_TESTS_PLANTED_H

#include <stdint.h>

typedef struct planted_arguments {
    int32_t m, n, k, lda, ldb, ldc;
    /* All 0 in a sound kernel. The first four concern the thread of C's last element. */
    int32_t skips, adds_one, writes_a;
    int32_t stray_offset; /* in C, where it adds a product */
    int32_t extra_depth;  /* 1 reads a row past the end of B, and 2 also adds 0 times that */
} planted_arguments;

#endif
