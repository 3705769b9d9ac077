#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"

void *kb_must(void *pointer) {
    if (!pointer) {
        fputs("kbench: out of memory\n", stderr);
        exit(KB_EXIT_MACHINE);
    }
    return pointer;
}

void *kb_alloc(size_t count, size_t size) {
    return kb_must(calloc(count ? count : 1, size ? size : 1));
}

void *kb_grow(void *items, size_t count, size_t size) {
    /* The capacity is the next power of 2, so it needn't be stored. */
    bool full = (count & (count - 1)) == 0;
    return full ? kb_must(reallocarray(items, count ? 2 * count : 1, size)) : items;
}

bool kb_zero_from(const void *data, size_t start, size_t end) {
    while (start < end && ((const char *)data)[start] == 0) {
        start++;
    }
    return start >= end;
}
