#include "worker/evict.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/memory.h"

enum {
    CACHE_LINE = 64,
    HUGE_PAGE = 2 << 20
};

bool kb_evictor_reserve(kb_evictor *evictor, size_t bytes, kb_error *error) {
    if (bytes <= evictor->bytes) {
        return true;
    }
    void *buffer = NULL;
    if (posix_memalign(&buffer, HUGE_PAGE, bytes) != 0) {
        return KB_FAIL(error, KB_EXIT_MACHINE, "no memory for the %zu bytes that empty the caches", bytes);
    }
    /* Huge pages cover the cache's sets evenly. Unwritten pages would all be one page of zeros. */
    madvise(buffer, bytes, MADV_HUGEPAGE);
    memset(buffer, 1, bytes);
    free(evictor->buffer);
    *evictor = (kb_evictor){buffer, bytes};
    return true;
}

static void read_buffer(const kb_evictor *evictor) {
    const volatile char *buffer = evictor->buffer;
    for (size_t at = 0; at < evictor->bytes; at += CACHE_LINE) {
        (void)buffer[at];
    }
}

typedef struct reader {
    const kb_evictor *evictor;
    kb_cpu_list cpu;
    pthread_t thread;
    bool started;
} reader;

static void *read_on_cpu(void *argument) {
    const reader *self = argument;
    kb_cpus_confine(0, self->cpu);
    read_buffer(self->evictor);
    return NULL;
}

void kb_evict(const kb_evictor *evictor, kb_cpu_list cpus) {
    if (cpus.count <= 1) {
        read_buffer(evictor);
        return;
    }
    /* Not OpenMP: its threads would go on spinning beside a library's own. */
    reader *readers = kb_alloc((size_t)cpus.count, sizeof *readers);
    for (int i = 0; i < cpus.count; i++) {
        readers[i] = (reader){.evictor = evictor, .cpu = {cpus.items + i, 1}};
        readers[i].started = pthread_create(&readers[i].thread, NULL, read_on_cpu, &readers[i]) == 0;
    }
    for (int i = 0; i < cpus.count; i++) {
        if (readers[i].started) {
            pthread_join(readers[i].thread, NULL);
        } else {
            read_buffer(evictor);
        }
    }
    free(readers);
}
