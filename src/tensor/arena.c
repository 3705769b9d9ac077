#include "tensor/arena.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"

/* Enough for most small cases, which then share one mapping. */
enum {
    LEAST_SIZE = 16 << 20
};

bool kb_arena_open(kb_arena *arena, kb_error *error) {
    *arena = (kb_arena){.fd = memfd_create("kbench-tensors", MFD_CLOEXEC)};
    return arena->fd >= 0 ||
           KB_FAIL(error, KB_EXIT_MACHINE, "can't create shared memory: %s", strerror(errno));
}

static void unmap(kb_arena *arena) {
    if (arena->base) {
        munmap(arena->base, (size_t)arena->size);
    }
    arena->base = NULL;
    arena->size = 0;
}

bool kb_arena_reserve(kb_arena *arena, int64_t size, kb_error *error) {
    if (size <= arena->size) {
        return true;
    }
    unmap(arena);
    size = size > LEAST_SIZE ? size : LEAST_SIZE;
    void *base = MAP_FAILED;
    if (ftruncate(arena->fd, size) == 0) {
        base = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, arena->fd, 0);
    }
    if (base == MAP_FAILED) {
        const char *cause = strerror(errno);
        char *amount = kb_format_bytes((double)size);
        kb_error_set(error, KB_EXIT_MACHINE, "can't map %s of address space for the tensors: %s", amount,
                     cause);
        free(amount);
        return false;
    }
    arena->base = base;
    arena->size = size;
    return true;
}

void kb_arena_clear(kb_arena *arena) {
    unmap(arena);
    /* Shrinking a memfd can't fail, and stale pages would do no harm. */
    (void)!ftruncate(arena->fd, 0);
}

void kb_arena_close(kb_arena *arena) {
    unmap(arena);
    if (arena->fd >= 0) {
        close(arena->fd);
    }
    arena->fd = -1;
}
