#include "peaks.h"

#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

const char *const kb_arithmetic_names[KB_ARITHMETIC_COUNT] = {
    [KB_ARITHMETIC_F32] = "f32",
    [KB_ARITHMETIC_F64] = "f64",
    [KB_ARITHMETIC_F16] = "f16",
    [KB_ARITHMETIC_BF16] = "bf16",
    [KB_ARITHMETIC_INT8] = "int8",
    [KB_ARITHMETIC_INT7] = "int7",
    [KB_ARITHMETIC_INT7_S16] = "int7_s16",
    [KB_ARITHMETIC_COMPARE8] = "compare8",
    [KB_ARITHMETIC_COMPARE16] = "compare16",
    [KB_ARITHMETIC_COMPARE32] = "compare32",
    [KB_ARITHMETIC_COMPARE64] = "compare64",
};

kb_arithmetic kb_arithmetic_named(const char *name) {
    for (int kind = KB_ARITHMETIC_F32; kind < KB_ARITHMETIC_COUNT; kind++) {
        if (strcmp(name, kb_arithmetic_names[kind]) == 0) {
            return (kb_arithmetic)kind;
        }
    }
    return KB_ARITHMETIC_DEFAULT;
}

/* peaks_ARCH.S defines those of its architecture. */
typedef int64_t loop(int64_t rounds);
loop kb_peak_scalar_f32, kb_peak_scalar_f64, kb_peak_scalar_int8, kb_peak_scalar_bits;
loop kb_peak_sse42_f32, kb_peak_sse42_f64, kb_peak_sse42_int8, kb_peak_sse42_int7, kb_peak_sse42_s16,
    kb_peak_sse42_bits;
loop kb_peak_avx_f32, kb_peak_avx_f64, kb_peak_avx_bits;
loop kb_peak_avx2_f32, kb_peak_avx2_f64, kb_peak_avx2_int8, kb_peak_avx2_int7, kb_peak_avx2_s16,
    kb_peak_avx2_bits;
loop kb_peak_avx512_f32, kb_peak_avx512_f64, kb_peak_avx512_int8, kb_peak_avx512_int7, kb_peak_avx512_s16,
    kb_peak_avx512_bits;
loop kb_peak_avx_vnni, kb_peak_avx512_vnni, kb_peak_avx512_bf16;
loop kb_peak_amx_int8, kb_peak_amx_bf16, kb_peak_amx_fp16;
loop kb_peak_neon_f32, kb_peak_neon_f64, kb_peak_neon_int8, kb_peak_neon_widening, kb_peak_neon_int7,
    kb_peak_neon_bits;
loop kb_peak_neon_dot, kb_peak_neon_i8mm, kb_peak_neon_bfdot, kb_peak_neon_bfmmla;
loop kb_peak_sve_f32, kb_peak_sve_f64, kb_peak_sve_int8, kb_peak_sve_bits, kb_peak_sve_i8mm, kb_peak_sve_bf16;

/* No comparison issues faster than a bitwise instruction, so those stand for them. A scalar one takes an
 * element of up to 64 bits, and a vector one is counted in bytes. */
const kb_peak_loop kb_peak_loops[] = {
    {"scalar", KB_ARITHMETIC_F32, kb_peak_scalar_f32},
    {"scalar", KB_ARITHMETIC_F64, kb_peak_scalar_f64},
    {"scalar", KB_ARITHMETIC_INT8, kb_peak_scalar_int8},
    {"scalar", KB_ARITHMETIC_COMPARE64, kb_peak_scalar_bits},
#ifdef KB_HAVE_sse42
    {"sse42", KB_ARITHMETIC_F32, kb_peak_sse42_f32},
    {"sse42", KB_ARITHMETIC_F64, kb_peak_sse42_f64},
    {"sse42", KB_ARITHMETIC_INT8, kb_peak_sse42_int8},
    {"sse42", KB_ARITHMETIC_INT7, kb_peak_sse42_int7},
    {"sse42", KB_ARITHMETIC_INT7_S16, kb_peak_sse42_s16},
    {"sse42", KB_ARITHMETIC_COMPARE8, kb_peak_sse42_bits},
#endif
#ifdef KB_HAVE_avx
    {"avx", KB_ARITHMETIC_F32, kb_peak_avx_f32},
    {"avx", KB_ARITHMETIC_F64, kb_peak_avx_f64},
    {"avx", KB_ARITHMETIC_COMPARE8, kb_peak_avx_bits},
#endif
#ifdef KB_HAVE_avx2
    {"avx2", KB_ARITHMETIC_F32, kb_peak_avx2_f32},
    {"avx2", KB_ARITHMETIC_F64, kb_peak_avx2_f64},
    {"avx2", KB_ARITHMETIC_INT8, kb_peak_avx2_int8},
    {"avx2", KB_ARITHMETIC_INT7, kb_peak_avx2_int7},
    {"avx2", KB_ARITHMETIC_INT7_S16, kb_peak_avx2_s16},
    {"avx2", KB_ARITHMETIC_COMPARE8, kb_peak_avx2_bits},
#endif
#ifdef KB_HAVE_avx_vnni
    {"avx_vnni", KB_ARITHMETIC_INT8, kb_peak_avx_vnni},
#endif
#ifdef KB_HAVE_avx512
    {"avx512", KB_ARITHMETIC_F32, kb_peak_avx512_f32},
    {"avx512", KB_ARITHMETIC_F64, kb_peak_avx512_f64},
    {"avx512", KB_ARITHMETIC_INT8, kb_peak_avx512_int8},
    {"avx512", KB_ARITHMETIC_INT7, kb_peak_avx512_int7},
    {"avx512", KB_ARITHMETIC_INT7_S16, kb_peak_avx512_s16},
    {"avx512", KB_ARITHMETIC_COMPARE8, kb_peak_avx512_bits},
#endif
#ifdef KB_HAVE_avx512_vnni
    {"avx512_vnni", KB_ARITHMETIC_INT8, kb_peak_avx512_vnni},
#endif
#ifdef KB_HAVE_avx512_bf16
    {"avx512_bf16", KB_ARITHMETIC_BF16, kb_peak_avx512_bf16},
#endif
#ifdef __x86_64__
    {"amx", KB_ARITHMETIC_INT8, kb_peak_amx_int8},
    {"amx", KB_ARITHMETIC_BF16, kb_peak_amx_bf16},
    {"amx_fp16", KB_ARITHMETIC_F16, kb_peak_amx_fp16},
#endif
#ifdef KB_HAVE_neon
    {"neon", KB_ARITHMETIC_F32, kb_peak_neon_f32},
    {"neon", KB_ARITHMETIC_F64, kb_peak_neon_f64},
    {"neon", KB_ARITHMETIC_INT8, kb_peak_neon_int8},
    {"neon", KB_ARITHMETIC_INT8, kb_peak_neon_widening},
    {"neon", KB_ARITHMETIC_INT7, kb_peak_neon_int7},
    {"neon", KB_ARITHMETIC_COMPARE8, kb_peak_neon_bits},
#endif
#ifdef KB_HAVE_neon_dot
    {"neon_dot", KB_ARITHMETIC_INT8, kb_peak_neon_dot},
#endif
#ifdef KB_HAVE_neon_i8mm
    {"neon_i8mm", KB_ARITHMETIC_INT8, kb_peak_neon_i8mm},
#endif
#ifdef KB_HAVE_neon_bf16
    {"neon_bf16", KB_ARITHMETIC_BF16, kb_peak_neon_bfdot},
    {"neon_bf16", KB_ARITHMETIC_BF16, kb_peak_neon_bfmmla},
#endif
#ifdef KB_HAVE_sve
    {"sve", KB_ARITHMETIC_F32, kb_peak_sve_f32},
    {"sve", KB_ARITHMETIC_F64, kb_peak_sve_f64},
    {"sve", KB_ARITHMETIC_INT8, kb_peak_sve_int8},
    {"sve", KB_ARITHMETIC_COMPARE8, kb_peak_sve_bits},
#endif
#if defined(KB_HAVE_sve) && defined(KB_HAVE_neon_i8mm) && defined(KB_HAVE_neon_bf16)
    {"sve_i8mm", KB_ARITHMETIC_INT8, kb_peak_sve_i8mm},
    {"sve_bf16", KB_ARITHMETIC_BF16, kb_peak_sve_bf16},
#endif
    {0},
};

bool kb_peak_loop_permitted(const kb_peak_loop *peak) {
#ifdef __x86_64__
    /* Linux's Documentation/arch/x86/xstate.rst: ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA. */
    const long request = 0x1023, tile_data = 18;
    return strncmp(peak->isa, "amx", 3) != 0 || syscall(SYS_arch_prctl, request, tile_data) == 0;
#else
    (void)peak;
    return true;
#endif
}

double kb_peak_loop_worth(const kb_peak_loop *peak, kb_arithmetic wanted) {
    const bool compares = wanted >= KB_ARITHMETIC_COMPARE8;
    switch (peak->kind) {
    case KB_ARITHMETIC_COMPARE8:
        return compares ? 1.0 / (1 << (wanted - KB_ARITHMETIC_COMPARE8)) : 0;
    case KB_ARITHMETIC_COMPARE64:
        return compares;
    case KB_ARITHMETIC_F32: /* it holds a product of bytes exactly, too */
        return !compares && wanted != KB_ARITHMETIC_F64;
    case KB_ARITHMETIC_INT8:
    case KB_ARITHMETIC_INT7:
        return !compares && wanted >= peak->kind;
    default:
        return wanted == peak->kind;
    }
}

bool kb_peak_is_missing(const char *isa, kb_arithmetic kind) {
    /* The kinds that each ISA speeds up. SME has no loop, and the others lack theirs only where the
     * compiler lacked them. */
    static const struct {
        const char *isas;
        kb_arithmetic first, last;
    } gains[] = {
        {" avx512 sve ", KB_ARITHMETIC_F32, KB_ARITHMETIC_COMPARE64},
        {" sme ", KB_ARITHMETIC_F32, KB_ARITHMETIC_INT7_S16},
        {" avx512_bf16 neon_bf16 sve_bf16 ", KB_ARITHMETIC_BF16, KB_ARITHMETIC_BF16},
        {" avx_vnni avx512_vnni neon_dot neon_i8mm sve_i8mm ", KB_ARITHMETIC_INT8, KB_ARITHMETIC_INT7_S16},
    };
    for (const kb_peak_loop *peak = kb_peak_loops; peak->isa; peak++) {
        if (strcmp(peak->isa, isa) == 0) {
            return false;
        }
    }
    char word[32];
    snprintf(word, sizeof word, " %s ", isa);
    for (size_t i = 0; i < sizeof gains / sizeof gains[0]; i++) {
        if (strstr(gains[i].isas, word)) {
            return kind >= gains[i].first && kind <= gains[i].last;
        }
    }
    return false;
}
