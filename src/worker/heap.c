/* glibc's own checking would need a preloaded library, which neither an emulator nor ASan passes on. It also
 * can't be turned off for timing, and looks at a block only when that is freed. */
#include "worker/heap.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "protocol/protocol.h"
#include "tensor/placement.h"

#ifndef __has_feature
#define __has_feature(name) 0 // NOLINT(bugprone-reserved-identifier)
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define UNDERLYING(name) __asm__("__interceptor_" name)

/* LeakSanitizer spares the loader's blocks by their direct caller, which is now this file. */
__attribute__((used, visibility("default"))) const char *
leak_exceptions(void) __asm__("__lsan_default_suppressions");
__attribute__((used, visibility("default"))) const char *leak_options(void) __asm__("__lsan_default_options");

const char *leak_exceptions(void) {
    return "leak:ld-linux";
}

__attribute__((no_sanitize("address"))) const char *leak_options(void) {
    return "print_suppressions=0";
}
#else
#define UNDERLYING(name) __asm__("__libc_" name)
#endif

void *plain_malloc(size_t size) UNDERLYING("malloc");
void *plain_calloc(size_t count, size_t size) UNDERLYING("calloc");
void *plain_realloc(void *data, size_t size) UNDERLYING("realloc");
void *plain_memalign(size_t alignment, size_t size) UNDERLYING("memalign");
void plain_free(void *data) UNDERLYING("free");

/* ASan allocates before it has its shadow memory. */
#define EARLY __attribute__((no_sanitize("address")))
#define EXPORTED __attribute__((used, visibility("default"))) EARLY

enum {
    GUARD = 64,
    BUCKETS = 1 << 12,
    /* A library may reserve far more than it uses, and keep thousands of blocks in a cache. */
    MOST_FILLED = 16 << 20,
    MOST_FILLED_WHEN_FREED = 64 << 10,
    /* Of the blocks from before a `prepare`. All of them would make a leaking kernel's sweep quadratic. */
    MOST_EARLIER = 256,
    /* From this size on, glibc gives a freed block's pages back, and filling the next would fault them all
     * in. */
    LEAST_SPARE = 128 << 10,
    SPARES = 4,
};

typedef struct block {
    char *base, *data;
    size_t size, alignment;
    const void *caller;
    uint16_t guard;
    uint64_t era;
    struct block *next_in_bucket, *older, *newer;
} block;

static atomic_bool guarding, declining;
static _Atomic uint16_t fresh_fill, guard_fill = KB_HEAP_POISON;
static uint64_t era; /* counts kb_heap_begin */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static block *_Atomic buckets[BUCKETS];
static block *_Atomic newest;
static block spares[SPARES];
static block damaged; /* the first, if its `data` is set */
static int64_t damage_offset;

void kb_heap_guard(bool on, uint16_t fill) {
    fresh_fill = fill;
    guarding = on;
}

void kb_heap_decline_gigabytes(bool on) {
    declining = on;
}

/* NULL would crash the many right kernels that trust malloc. */
static void decline(void) {
    static const char answer[] = "{\"status\":\"skip\",\"reason\":\"" KB_HUGE_REFUSAL "\"}\n";
    (void)!write(KB_PROTOCOL_FD, answer, sizeof answer - 1);
    for (;;) {
        pause();
    }
}

EARLY static size_t bucket_of(const void *data) {
    return (size_t)((uintptr_t)data * 0x9e3779b97f4a7c15U >> 32) % BUCKETS;
}

/* By address, so that the pattern lines up with elements of any type. */
static char pattern_at(const char *address, uint16_t pattern) {
    return (char)(pattern >> ((uintptr_t)address % 2 * 8));
}

static void fill(char *start, size_t size, uint16_t pattern) {
    const char pair[] = {pattern_at(start, pattern), pattern_at(start + 1, pattern)};
    const size_t first = size < GUARD ? size : GUARD;
    for (size_t i = 0; i < first; i++) {
        start[i] = pair[i % 2];
    }
    for (size_t done = first; done < size; done *= 2) {
        memcpy(start + done, start, done < size - done ? done : size - done);
    }
}

static bool guard_holds(const char *guard, uint16_t pattern) {
    return guard[0] == pattern_at(guard, pattern) && guard[1] == pattern_at(guard + 1, pattern) &&
           memcmp(guard, guard + 2, GUARD - 2) == 0;
}

/* Records the farthest byte that has changed. The lock is held. */
static void inspect(const block *of) {
    const bool before = !guard_holds(of->data - GUARD, of->guard);
    if (!damaged.data && (before || !guard_holds(of->data + of->size, of->guard))) {
        const char *at = before ? of->data - GUARD : of->data + of->size + GUARD - 1;
        while (*at == pattern_at(at, of->guard)) {
            at += before ? 1 : -1;
        }
        damaged = *of;
        damage_offset = at - of->data;
    }
}

static void lay_guards(block *of) {
    of->guard = guard_fill;
    fill(of->data - GUARD, GUARD, of->guard);
    fill(of->data + of->size, GUARD, of->guard);
}

/* The memory of a freed block of that very size and alignment, or NULL. */
static char *reuse(size_t alignment, size_t size) {
    char *base = NULL;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < SPARES && !base; i++) {
        if (spares[i].size == size && spares[i].alignment == alignment) {
            base = spares[i].base;
            spares[i] = (block){0};
        }
    }
    pthread_mutex_unlock(&lock);
    return base;
}

static void *allocate(size_t alignment, size_t size, bool zeroed, const void *caller) {
    size_t front = GUARD, total = 0;
    while (front < alignment && front <= SIZE_MAX / 4) {
        front *= 2;
    }
    if (__builtin_add_overflow(size, front + GUARD, &total)) {
        errno = ENOMEM;
        return NULL;
    }
    /* A size beyond any memory is more likely a count that overflowed. */
    if (declining && size >= KB_MOST_HUGE_BYTES && size < (size_t)1 << 40) {
        decline();
    }
    block *added = plain_malloc(sizeof *added);
    char *base = zeroed ? plain_calloc(1, total) : size >= LEAST_SPARE ? reuse(alignment, size) : NULL;
    base = base || zeroed ? base : plain_memalign(alignment, total);
    if (!added || !base) {
        plain_free(added);
        plain_free(base);
        return NULL;
    }
    char *data = base + front;
    if (!zeroed) {
        const size_t head = size < MOST_FILLED ? size : MOST_FILLED;
        const size_t tail = size - head < MOST_FILLED_WHEN_FREED ? size - head : MOST_FILLED_WHEN_FREED;
        fill(data, head, fresh_fill);
        fill(data + size - tail, tail, fresh_fill);
    }
    pthread_mutex_lock(&lock);
    *added = (block){
        base,           data, size, alignment, caller, .era = era, .next_in_bucket = buckets[bucket_of(data)],
        .older = newest};
    lay_guards(added);
    if (newest) {
        newest->newer = added;
    }
    buckets[bucket_of(data)] = newest = added;
    pthread_mutex_unlock(&lock);
    return data;
}

/* NULL for the C library's own blocks, which mostly need no lock to tell. */
EARLY static block *find(const void *data) {
    if (!newest || !buckets[bucket_of(data)]) {
        return NULL;
    }
    pthread_mutex_lock(&lock);
    block *found = buckets[bucket_of(data)];
    while (found && found->data != data) {
        found = found->next_in_bucket;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

static void discard(block *old) {
    pthread_mutex_lock(&lock);
    inspect(old);
    block *earlier = buckets[bucket_of(old->data)];
    if (earlier == old) {
        buckets[bucket_of(old->data)] = old->next_in_bucket;
    } else {
        while (earlier->next_in_bucket != old) {
            earlier = earlier->next_in_bucket;
        }
        earlier->next_in_bucket = old->next_in_bucket;
    }
    if (old->newer) {
        old->newer->older = old->older;
    } else {
        newest = old->older;
    }
    if (old->older) {
        old->older->newer = old->newer;
    }
    fill(old->data, old->size < MOST_FILLED_WHEN_FREED ? old->size : MOST_FILLED_WHEN_FREED, fresh_fill);
    char *unwanted = old->base;
    if (guarding && old->size >= LEAST_SPARE && old->size <= MOST_FILLED) {
        static size_t turn;
        block *spare = &spares[turn++ % SPARES];
        unwanted = spare->base;
        *spare = *old;
    }
    pthread_mutex_unlock(&lock);
    plain_free(unwanted);
    plain_free(old);
}

/* The lock is held. */
static void inspect_recent(void) {
    int earlier = 0;
    for (block *each = newest; each && earlier < MOST_EARLIER; each = each->older) {
        earlier += each->era != era;
        inspect(each);
        if (each->guard != guard_fill) {
            lay_guards(each);
        }
    }
}

void kb_heap_begin(uint16_t guard) {
    pthread_mutex_lock(&lock);
    era++;
    guard_fill = guard;
    inspect_recent();
    pthread_mutex_unlock(&lock);
}

bool kb_heap_is_intact(kb_error *error) {
    pthread_mutex_lock(&lock);
    inspect_recent();
    const block found = damaged;
    pthread_mutex_unlock(&lock);
    if (!found.data) {
        return true;
    }
    Dl_info code = {.dli_fname = "?"};
    dladdr(found.caller, &code);
    const bool before = damage_offset < 0;
    const long long bytes = before ? -damage_offset : damage_offset - (int64_t)found.size + 1;
    return KB_FAIL(
        error, KB_EXIT_FAILED,
        "writes outside its own heap memory: %s %lld byte%s %s of a block of %zu bytes (allocated in "
        "%s+%#tx)",
        bytes == GUARD ? "at least" : "up to", bytes, kb_plural((double)bytes),
        before ? "before the start" : "past the end", found.size, basename(code.dli_fname),
        (const char *)found.caller - 1 - (const char *)code.dli_fbase);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
EXPORTED void *malloc(size_t size) {
    return guarding ? allocate(1, size, false, __builtin_return_address(0)) : plain_malloc(size);
}

EXPORTED void *calloc(size_t count, size_t size) {
    size_t bytes = 0;
    return guarding && !__builtin_mul_overflow(count, size, &bytes)
               ? allocate(1, bytes, true, __builtin_return_address(0))
               : plain_calloc(count, size);
}

EARLY static void *allocate_aligned(size_t alignment, size_t size, const void *caller) {
    return guarding ? allocate(alignment, size, false, caller) : plain_memalign(alignment, size);
}

EXPORTED void *memalign(size_t alignment, size_t size) {
    return allocate_aligned(alignment, size, __builtin_return_address(0));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size) {
    return allocate_aligned(alignment, size, __builtin_return_address(0));
}

EXPORTED int posix_memalign(void **result, size_t alignment, size_t size) {
    if (alignment < sizeof(void *) || alignment & (alignment - 1)) {
        return EINVAL;
    }
    void *data = allocate_aligned(alignment, size, __builtin_return_address(0));
    if (data) {
        *result = data;
    }
    return data ? 0 : ENOMEM;
}

EXPORTED void free(void *data) {
    block *old = find(data);
    if (old) {
        discard(old);
    } else {
        plain_free(data);
    }
}

EXPORTED size_t malloc_usable_size(void *data) {
    /* This one has no second name. */
    static void *_Atomic next;
    const block *found = find(data);
    if (found) {
        return found->size;
    }
    void *symbol = next;
    if (!symbol) {
        next = symbol = dlsym(RTLD_NEXT, "malloc_usable_size");
    }
    size_t (*plain_usable_size)(void *) = NULL;
    memcpy(&plain_usable_size, &symbol, sizeof symbol);
    return plain_usable_size(data);
}

EXPORTED void *realloc(void *data, size_t size) {
    block *old = find(data);
    if (!old) {
        return guarding && !data ? allocate(1, size, false, __builtin_return_address(0))
                                 : plain_realloc(data, size);
    }
    void *moved = size ? allocate_aligned(1, size, __builtin_return_address(0)) : NULL;
    if (moved) {
        memcpy(moved, data, size < old->size ? size : old->size);
    }
    if (moved || !size) {
        discard(old);
    }
    return moved;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
