/* Moves 1 to 8 bytes between memory and the low end of a word, for ISAs with no masked loads and stores.
 * Two accesses that overlap cover any length between two powers of 2. */
#ifndef KB_SIMD_CONVERT_BYTES_H
#define KB_SIMD_CONVERT_BYTES_H

#include <string.h>

#include "simd.h"

KB_INLINE uint64_t kb_load_both_ends(const char *from, int64_t bytes, int64_t piece) {
    uint32_t low = 0, high = 0;
    memcpy(&low, from, (size_t)piece);
    memcpy(&high, from + bytes - piece, (size_t)piece);
    return low | (uint64_t)high << 8 * (bytes - piece);
}

KB_INLINE void kb_store_both_ends(char *to, uint64_t word, int64_t bytes, int64_t piece) {
    const uint64_t high = word >> 8 * (bytes - piece);
    memcpy(to, &word, (size_t)piece);
    memcpy(to + bytes - piece, &high, (size_t)piece);
}

KB_INLINE uint64_t kb_load_bytes(const void *from, int64_t bytes) {
    if (bytes >= 4) {
        return kb_load_both_ends((const char *)from, bytes, 4);
    }
    return bytes >= 2 ? kb_load_both_ends((const char *)from, bytes, 2) : *(const uint8_t *)from;
}

KB_INLINE void kb_store_bytes(void *to, uint64_t word, int64_t bytes) {
    if (bytes >= 4) {
        kb_store_both_ends((char *)to, word, bytes, 4);
    } else if (bytes >= 2) {
        kb_store_both_ends((char *)to, word, bytes, 2);
    } else {
        *(uint8_t *)to = (uint8_t)word;
    }
}

#endif
