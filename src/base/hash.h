#ifndef KB_BASE_HASH_H
#define KB_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

#define KB_HASH_START 0xcbf29ce484222325U

/* FNV-1a, continued from `hash`. For names and seeds, not for security. */
static inline uint64_t kb_hash(uint64_t hash, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++) {
        hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3U;
    }
    return hash;
}

#endif
