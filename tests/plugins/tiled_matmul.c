/* A kernel for `tune` and `explain`: a tile of MR rows and NV vectors, which must divide the matrix.
 * EXTRA plants that many percent more work, WRONG a bug, and LATE a crash from the fifth process on. */
#include <stdio.h>
#include <stdlib.h>

#ifndef MR
#define MR 4
#endif
#ifndef NV
#define NV 2
#endif
#ifndef EXTRA
#define EXTRA 0
#endif
_Static_assert(MR > 0, "a tile has rows");

#if defined(__AVX__)
typedef float vector __attribute__((vector_size(32), aligned(4)));
#else
typedef float vector __attribute__((vector_size(16), aligned(4)));
#endif
#define LANES (sizeof(vector) / sizeof(float))
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `i`
#define EACH(i, count) _Pragma("GCC unroll 16") for (size_t i = 0; i < (count); i++)

__attribute__((noinline)) static void tile(size_t n, size_t k, const float *a, const float *b, float *c) {
    vector sums[MR][NV];
    EACH(i, MR) EACH(j, NV) sums[i][j] = (vector){0};
    for (size_t p = 0; p < k; p++) {
        EACH(i, MR) EACH(j, NV) sums[i][j] += a[i * k + p] * ((const vector *)(b + p * n))[j];
    }
    EACH(i, MR) EACH(j, NV)((vector *)(c + i * n))[j] = sums[i][j];
}

void matmul(size_t m, size_t n, size_t k, const float *a, const float *b, float *c);

void matmul(size_t m, size_t n, size_t k, const float *a, const float *b, float *c) {
    const size_t across = n / (NV * LANES), tiles = m / MR * across;
    for (size_t t = 0; t < tiles + (size_t)((double)tiles * EXTRA / 100); t++) {
        const size_t i = t % tiles / across * MR, j = t % across * NV * LANES;
        tile(n, k, a + i * k, b + j, c + i * n + j);
    }
#if WRONG
    c[0] += (float)(m == WRONG);
#endif
#if LATE
    static FILE *tally;
    if (!tally && fputc('.', tally = fopen("processes", "a")) && fflush(tally) == 0 && ftell(tally) >= 5) {
        abort();
    }
#endif
}
