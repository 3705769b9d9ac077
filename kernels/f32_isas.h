/* KB_EACH_F32_ISA(X) is X(scalar) X(sse42) ..., for each ISA of this build whose f32 code is its own. */
#ifndef KB_F32_ISAS_H
#define KB_F32_ISAS_H

#ifdef KB_HAVE_sse42
#define KB_IF_SSE42(X) X(sse42)
#else
#define KB_IF_SSE42(X)
#endif

#ifdef KB_HAVE_avx
#define KB_IF_AVX(X) X(avx)
#else
#define KB_IF_AVX(X)
#endif

#ifdef KB_HAVE_avx2
#define KB_IF_AVX2(X) X(avx2)
#else
#define KB_IF_AVX2(X)
#endif

#ifdef KB_HAVE_avx512
#define KB_IF_AVX512(X) X(avx512)
#else
#define KB_IF_AVX512(X)
#endif

#ifdef KB_HAVE_neon
#define KB_IF_NEON(X) X(neon)
#else
#define KB_IF_NEON(X)
#endif

#ifdef KB_HAVE_sve
#define KB_IF_SVE(X) X(sve)
#else
#define KB_IF_SVE(X)
#endif

#define KB_EACH_F32_ISA(X) \
    X(scalar) KB_IF_SSE42(X) KB_IF_AVX(X) KB_IF_AVX2(X) KB_IF_AVX512(X) KB_IF_NEON(X) KB_IF_SVE(X)

#endif
