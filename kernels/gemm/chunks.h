/* 16 bytes in a register, and the shuffles that packing needs. Packing is bound by memory, so wider
 * vectors would gain little, and SVE uses NEON's. */
#ifndef KB_GEMM_CHUNKS_H
#define KB_GEMM_CHUNKS_H

#include "simd/convert_bytes.h"

#ifndef KB_ISA_scalar
#define CHUNK_BYTES 16
typedef int8_t chunk __attribute__((vector_size(CHUNK_BYTES)));

KB_INLINE chunk load_chunk(const void *from) {
    chunk bytes;
    memcpy(&bytes, from, sizeof bytes);
    return bytes;
}

KB_INLINE void store_chunk(void *to, chunk bytes) {
    memcpy(to, &bytes, sizeof bytes);
}

/* 1 to 16 bytes, and zeros after them. */
KB_INLINE chunk load_chunk_first(const void *from, int64_t bytes) {
    typedef uint64_t halves __attribute__((vector_size(CHUNK_BYTES)));
    if (bytes == CHUNK_BYTES) {
        return load_chunk(from);
    }
    if (bytes < 8) {
        return (chunk)(halves){kb_load_bytes(from, bytes), 0};
    }
    uint64_t low = 0;
    memcpy(&low, from, sizeof low);
    return (chunk)(halves){low, bytes > 8 ? kb_load_bytes((const char *)from + 8, bytes - 8) : 0};
}

/* Alternates units of `unit` bytes from the low or the high halves of `a` and `b`. */
KB_INLINE chunk zip(int unit, bool high, chunk a, chunk b) {
#ifdef __x86_64__
    const __m128i x = (__m128i)a, y = (__m128i)b;
    switch (unit) {
    case 1:
        return (chunk)(high ? _mm_unpackhi_epi8(x, y) : _mm_unpacklo_epi8(x, y));
    case 2:
        return (chunk)(high ? _mm_unpackhi_epi16(x, y) : _mm_unpacklo_epi16(x, y));
    default:
        return (chunk)(high ? _mm_unpackhi_epi32(x, y) : _mm_unpacklo_epi32(x, y));
    }
#else
    switch (unit) {
    case 1:
        return (chunk)vzipq_s8((int8x16_t)a, (int8x16_t)b).val[high];
    case 2:
        return (chunk)vzipq_s16((int16x8_t)a, (int16x8_t)b).val[high];
    case 4:
        return (chunk)vzipq_s32((int32x4_t)a, (int32x4_t)b).val[high];
    default:
        return (chunk)(high ? vzip2q_s64((int64x2_t)a, (int64x2_t)b)
                            : vzip1q_s64((int64x2_t)a, (int64x2_t)b));
    }
#endif
}

/* Reorders `count` chunks, a power of 2 up to 16, into the first unit of each, then the second of each, and
 * so on. Where a chunk holds `count` units, that is a transposition. */
KB_INLINE void interleave(int unit, int count, chunk *chunks) {
    KB_UNROLL
    for (int round = 0; round < 4; round++) {
        if (1 << round < count) {
            chunk old[CHUNK_BYTES];
            KB_EACH (i, count, CHUNK_BYTES) {
                old[i] = chunks[i];
            }
            KB_EACH (i, count, CHUNK_BYTES) {
                chunks[i] = zip(unit, i % 2, old[i / 2], old[i / 2 + count / 2]);
            }
        }
    }
}
#endif

#endif
