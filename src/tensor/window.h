/* A tensor's place in the shared memory, and the pages through which a worker sees it. */
#ifndef KB_TENSOR_WINDOW_H
#define KB_TENSOR_WINDOW_H

#include "kbench/sizes.h"
#include "tensor/layout.h"

typedef struct kb_window {
    kb_runs runs;
    int64_t offset;        /* of the first element */
    int64_t before, after; /* bytes around each run that must be accessible too */
    /* For timing: `refresh_sets` packed copies of the runs, of which one is copied in before each call. */
    int64_t refresh_offset, refresh_sets;
    /* Bytes of a huge dense tensor that come before `offset`, which is on a page, and take no memory. */
    int64_t filler;
} kb_window;

/* Whole pages, as offsets in the shared memory, and the runs that they hold. */
typedef struct kb_extent {
    int64_t start, end;
    int64_t first_run, end_run;
} kb_extent;

int64_t kb_page_size(void);

/* Steps to the next stretch of accessible pages. Start from a zeroed extent; false after the last. */
bool kb_window_next_extent(const kb_window *window, kb_extent *extent);

/* An upper limit on the bytes of the pages that hold the runs, with `margin` bytes around each. */
double kb_resident_bytes(const kb_runs *runs, int64_t margin);

#endif
