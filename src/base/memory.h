/* Allocation of bookkeeping, which ends the process with exit 3 when it fails. Tensors don't come from
 * here: a case that is too large must not end the run. */
#ifndef KB_BASE_MEMORY_H
#define KB_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KB_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Returns `pointer`, unless it is NULL. */
__attribute__((returns_nonnull)) void *kb_must(void *pointer);

/* Zeroed. */
__attribute__((returns_nonnull)) void *kb_alloc(size_t count, size_t size);

/* Makes room for one more item in an array of `count` that has only ever grown through this function. */
__attribute__((returns_nonnull)) void *kb_grow(void *items, size_t count, size_t size);

/* Whether the bytes of `data` from `start` up to `end` are all zero. */
bool kb_zero_from(const void *data, size_t start, size_t end);

/* Appends to an array that starts as NULL and 0. Evaluates `items` and `count` more than once. */
#define KB_APPEND(items, count, ...) \
    ((items) = kb_grow(items, count, sizeof *(items)), (items)[(count)++] = (__VA_ARGS__))

#define KB_HASH_START 0xcbf29ce484222325U

/* FNV-1a, continued from `hash`. For names and seeds, not for security. */
static inline uint64_t kb_hash(uint64_t hash, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++) {
        hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3U;
    }
    return hash;
}

#endif
