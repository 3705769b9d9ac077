/* gemm's variants, and the microkernels that each uses for each type. */
#include "gemm.h"
#include "plan.h"

/* Declares whatever the templates could define for an ISA. family.mk says which they do. */
#define DECLARE(isa)                                                                                        \
    extern const kb_gemm_tiles kb_gemm_tiles_f32_##isa, kb_gemm_tiles_bf16_##isa, kb_gemm_tiles_int8_##isa, \
        kb_gemm_tiles_int8_narrow_##isa, kb_gemm_tiles_int7_##isa, kb_gemm_tiles_int7_s16_##isa;            \
    extern const kb_gemm_thin kb_gemm_thin_f32_##isa, kb_gemm_thin_bf16_##isa, kb_gemm_thin_int8_##isa;     \
    kb_gemm_transposer kb_gemm_transpose_##isa

DECLARE(scalar);
DECLARE(sse42);
DECLARE(avx);
DECLARE(avx2);
DECLARE(avx_vnni);
DECLARE(avx512);
DECLARE(avx512_vnni);
DECLARE(avx512_bf16);
DECLARE(neon);
DECLARE(neon_dot);
DECLARE(neon_i8mm);
DECLARE(neon_bf16);
DECLARE(sve);

/* The members of a kb_gemm_isa. An extension has tiles of its own, and takes the rest from its base. */
#define SHARED(base) .transpose = kb_gemm_transpose_##base, .epilogue = kb_epilogue_##base
#define F32(isa) .f32 = {&kb_gemm_tiles_f32_##isa, NULL, &kb_gemm_thin_f32_##isa}
#define WIDENED_BF16(isa) \
    .bf16 = {&kb_gemm_tiles_f32_##isa, &kb_gemm_tiles_bf16_##isa, &kb_gemm_thin_bf16_##isa}
#define NATIVE_BF16(isa, base) .bf16 = {&kb_gemm_tiles_bf16_##isa, NULL, &kb_gemm_thin_bf16_##base}
#define INT8(isa, base) .int8 = {&kb_gemm_tiles_int8_##isa, NULL, &kb_gemm_thin_int8_##base}
#define WITHOUT_VNNI(isa)                                                                            \
    .int8 = {&kb_gemm_tiles_int8_##isa, &kb_gemm_tiles_int8_narrow_##isa, &kb_gemm_thin_int8_##isa}, \
    .int7 = {&kb_gemm_tiles_int7_##isa, NULL, &kb_gemm_thin_int8_##isa},                             \
    .int7_s16 = {&kb_gemm_tiles_int7_s16_##isa, NULL, &kb_gemm_thin_int8_##isa}

static inline bool is_f32(const void *problem) {
    return ((const kb_gemm *)problem)->dtype == KB_GEMM_F32;
}

static inline bool is_bf16(const void *problem) {
    return ((const kb_gemm *)problem)->dtype == KB_GEMM_BF16;
}

static inline bool is_integer(const void *problem) {
    return !is_f32(problem) && !is_bf16(problem);
}

#define VARIANT(isa_name, types, ...)                                                                    \
    {                                                                                                    \
        .family = "gemm", .name = (isa_name), .isa = (isa_name), .problem_size = sizeof(kb_gemm),        \
        .run = kb_gemm_run, .supports = (types), .prepare = kb_gemm_prepare, .release = kb_gemm_release, \
        .context = (void *)&(const kb_gemm_isa){__VA_ARGS__},                                            \
        .features = KB_FEATURE_GEMM_TYPES | KB_FEATURE_GEMM_POST_OPS                                     \
    }

static const kb_variant variants[] = {
    VARIANT("scalar", NULL, SHARED(scalar), F32(scalar), WIDENED_BF16(scalar), INT8(scalar, scalar)),
#ifdef KB_HAVE_sse42
    VARIANT("sse42", is_f32, SHARED(sse42), F32(sse42)),
#endif
#ifdef KB_HAVE_avx
    VARIANT("avx", is_f32, SHARED(avx), F32(avx)),
#endif
#ifdef KB_HAVE_avx2
    VARIANT("avx2", NULL, SHARED(avx2), F32(avx2), WIDENED_BF16(avx2), WITHOUT_VNNI(avx2)),
#endif
#ifdef KB_HAVE_avx_vnni
    VARIANT("avx_vnni", is_integer, SHARED(avx2), INT8(avx_vnni, avx2)),
#endif
#ifdef KB_HAVE_avx512
    VARIANT("avx512", NULL, SHARED(avx512), F32(avx512), WIDENED_BF16(avx512), WITHOUT_VNNI(avx512)),
#endif
#ifdef KB_HAVE_avx512_vnni
    VARIANT("avx512_vnni", is_integer, SHARED(avx512), INT8(avx512_vnni, avx512)),
#endif
#ifdef KB_HAVE_avx512_bf16
    VARIANT("avx512_bf16", is_bf16, SHARED(avx512), NATIVE_BF16(avx512_bf16, avx512)),
#endif
#ifdef KB_HAVE_neon
    VARIANT("neon", NULL, SHARED(neon), F32(neon), WIDENED_BF16(neon), INT8(neon, neon)),
#endif
#ifdef KB_HAVE_neon_dot
    VARIANT("neon_dot", is_integer, SHARED(neon), INT8(neon_dot, neon)),
#endif
#ifdef KB_HAVE_neon_i8mm
    VARIANT("neon_i8mm", is_integer, SHARED(neon), INT8(neon_i8mm, neon)),
#endif
#ifdef KB_HAVE_neon_bf16
    VARIANT("neon_bf16", is_bf16, SHARED(neon), NATIVE_BF16(neon_bf16, neon)),
#endif
#ifdef KB_HAVE_sve
    VARIANT("sve", NULL, SHARED(sve), F32(sve), WIDENED_BF16(sve), INT8(sve, sve)),
#endif
};

const kb_plugin kb_gemm_kernels = KB_PLUGIN_OF(variants);
