/* Where a strided tensor's elements lie: in bytes from its first element, and in pages of the shared memory.
 */
#ifndef KB_TENSOR_LAYOUT_H
#define KB_TENSOR_LAYOUT_H

#include "kbench/family.h"
#include "kbench/sizes.h"

int64_t kb_tensor_elements(const kb_tensor *tensor);
int64_t kb_tensor_bytes(const kb_tensor *tensor);
/* The tensor as users know it, with the two axes of a blocked layout as one. Its strides mean nothing. */
kb_tensor kb_tensor_as_seen(const kb_tensor *tensor);
/* The same, under the name that it has once it is written. */
kb_tensor kb_tensor_as_result(const kb_tensor *tensor);
/* The logical index of the element that holds the byte at `offset` from the first element. */
int64_t kb_element_at(const kb_tensor *tensor, int64_t offset);

/* The tensor as equal stretches of adjacent elements, in order of address. */
typedef struct kb_runs {
    int64_t count, bytes; /* how many runs, and the length of each */
    int64_t span;         /* from the first element to the end of the last */
    double longest_step;  /* along any axis, even one of length 1, whose stride a kernel may still take */
    int rank;
    int64_t shape[KB_MAX_RANK], strides[KB_MAX_RANK]; /* of the runs, innermost first */
} kb_runs;

kb_runs kb_runs_of(const kb_tensor *tensor);
int64_t kb_run_start(const kb_runs *runs, int64_t index);
/* The index of the last run that starts at or before `offset`, which is within the span. */
int64_t kb_run_before(const kb_runs *runs, int64_t offset);

/* Copy the runs to and from a block that holds them back to back. */
void kb_runs_pack(const kb_runs *runs, const void *strided, void *packed);
void kb_runs_unpack(const kb_runs *runs, const void *packed, void *strided);

/* Copy between a dense array in logical order and the tensor's own layout. */
void kb_tensor_scatter(const kb_tensor *tensor, const void *dense, void *strided);
void kb_tensor_gather(const kb_tensor *tensor, const void *strided, void *dense);

/* A tensor's place in the shared memory, and the pages through which a worker sees it. */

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
