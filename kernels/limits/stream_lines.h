/* Loads and stores of one cache line, in vectors of 16, 32 or 64 bytes, for streams.c alone.
 *
 * They are assembly, so that baseline code can use every width and no load is optimised away. Stores write
 * vector register 0, which begin_lines clears: nothing between them may use vectors. */
#ifndef KB_LIMITS_STREAM_LINES_H
#define KB_LIMITS_STREAM_LINES_H

#include <stdbool.h>
#include <stdint.h>

#include "isas.h"

#define INLINE static inline __attribute__((always_inline))

enum {
    LINE = 64
};

#if defined(__x86_64__)
#define LOAD(instruction, offset, into) \
    __asm__ volatile(instruction " %0, %%" into : : "m"(at[offset]) : "xmm1")
#define STORE(offset, from, plain, streaming)                                 \
    do {                                                                      \
        if (non_temporal) {                                                   \
            __asm__ volatile(streaming " %%" from ", %0" : "=m"(at[offset])); \
        } else {                                                              \
            __asm__ volatile(plain " %%" from ", %0" : "=m"(at[offset]));     \
        }                                                                     \
    } while (0)

INLINE int widest_vector(bool (*usable)(const char *isa)) {
    return usable("avx512") ? 64 : usable("avx") ? 32 : 16;
}

INLINE void begin_lines(int width) {
    if (width > 16) {
        __asm__ volatile("vxorps %%xmm0, %%xmm0, %%xmm0" : : : "xmm0");
    } else {
        __asm__ volatile("xorps %%xmm0, %%xmm0" : : : "xmm0");
    }
}

INLINE void load_line(int width, const char *at) {
    if (width == 64) {
        LOAD("vmovaps", 0, "zmm1");
    } else if (width == 32) {
        LOAD("vmovaps", 0, "ymm1");
        LOAD("vmovaps", 32, "ymm1");
    } else {
        LOAD("movaps", 0, "xmm1");
        LOAD("movaps", 16, "xmm1");
        LOAD("movaps", 32, "xmm1");
        LOAD("movaps", 48, "xmm1");
    }
}

INLINE void store_line(int width, char *at, bool non_temporal) {
    if (width == 64) {
        STORE(0, "zmm0", "vmovaps", "vmovntps");
    } else if (width == 32) {
        STORE(0, "ymm0", "vmovaps", "vmovntps");
        STORE(32, "ymm0", "vmovaps", "vmovntps");
    } else {
        STORE(0, "xmm0", "movaps", "movntps");
        STORE(16, "xmm0", "movaps", "movntps");
        STORE(32, "xmm0", "movaps", "movntps");
        STORE(48, "xmm0", "movaps", "movntps");
    }
}

/* Left dirty, the upper halves would slow the SSE code that follows. */
INLINE void end_lines(int width) {
    if (width > 16) {
        __asm__ volatile("vzeroupper");
    }
}

#else
#ifdef KB_HAVE_sve
#define SVE(text) ".arch_extension sve\n" text
#else
#define SVE(text) ""
#endif

/* SVE only where its vectors divide a line, and beat NEON's. */
INLINE int widest_vector(bool (*usable)(const char *isa)) {
    int64_t bytes = 16;
    if (usable("sve")) {
        __asm__ volatile(SVE("cntb %0") : "+r"(bytes));
    }
    return bytes == 32 || bytes == 64 ? (int)bytes : 16;
}

INLINE void begin_lines(int width) {
    (void)width;
    __asm__ volatile("movi v0.16b, #0" : : : "v0");
}

INLINE void load_line(int width, const char *at) {
    if (width == 64) {
        __asm__ volatile(SVE("ldr z1, [%0]") : : "r"(at) : "v1");
    } else if (width == 32) {
        __asm__ volatile(SVE("ldr z1, [%0]\nldr z2, [%0, #1, mul vl]") : : "r"(at) : "v1", "v2");
    } else {
        __asm__ volatile("ldp q1, q2, [%0]\nldp q1, q2, [%0, #32]" : : "r"(at) : "v1", "v2");
    }
}

INLINE void store_line(int width, char *at, bool non_temporal) {
    if (non_temporal) {
        __asm__ volatile("stnp q0, q0, [%1]\nstnp q0, q0, [%1, #32]" : "=m"(*at) : "r"(at));
    } else if (width == 64) {
        __asm__ volatile(SVE("str z0, [%1]") : "=m"(*at) : "r"(at));
    } else if (width == 32) {
        __asm__ volatile(SVE("str z0, [%1]\nstr z0, [%1, #1, mul vl]") : "=m"(*at) : "r"(at));
    } else {
        __asm__ volatile("stp q0, q0, [%1]\nstp q0, q0, [%1, #32]" : "=m"(*at) : "r"(at));
    }
}

INLINE void end_lines(int width) {
    (void)width;
}
#endif

#endif
