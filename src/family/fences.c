#include "family/fences.h"

#include <sys/mman.h>

#include "family/guard.h"
#include "tensor/layout.h"

/* A mapping is a page that holds its length, the array's pages, and the guard. */
void *kb_fenced_alloc(size_t count, size_t size) {
    const size_t page = (size_t)kb_page_size();
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4) {
        return NULL;
    }
    const size_t length = (bytes + page - 1) / page * page + 2 * page;
    char *start = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        return NULL;
    }
    *(size_t *)(void *)start = length;
    mprotect(start + length - page, page, PROT_NONE);
    return start + length - page - bytes;
}

void kb_fenced_free(void *array) {
    /* Threads that a reference left behind may still write there. */
    if (array && !kb_guard_has_escaped()) {
        const size_t page = (size_t)kb_page_size();
        void *start = (char *)array - (uintptr_t)array % page - page;
        munmap(start, *(size_t *)start);
    }
}
