#include "drivers.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    LINE_BYTES = 64,
    HUGE_PAGE_BYTES = 2 << 20,
    HUGE_FROM_BYTES = 128 << 10, /* smaller buffers aren't worth clearing a huge page for */
};

/* Within a huge page, a block spreads evenly over L2's sets. Small pages land anywhere, and collide. */
void *kb_allocate_workspace(int64_t count, int64_t each) {
    int64_t bytes = 0;
    if (__builtin_mul_overflow(count, each, &bytes) || bytes > INT64_MAX / 2) {
        return NULL;
    }
    const int64_t unit = bytes >= HUGE_FROM_BYTES ? HUGE_PAGE_BYTES : LINE_BYTES;
    const size_t size = (size_t)(bytes ? (bytes + unit - 1) / unit * unit : unit);
    void *memory = aligned_alloc((size_t)unit, size);
    if (memory && unit == HUGE_PAGE_BYTES) {
        (void)madvise(memory, size, MADV_HUGEPAGE); /* only a hint */
    }
    return memory;
}
