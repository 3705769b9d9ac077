#include "machine/features.h"

#include <string.h>

#include "base/memory.h"

/* Bit positions: Intel's SDM, volume 2A, CPUID, and volume 1, section 13.1. */
enum {
    LEAF1_SSE3 = 1 << 0,
    LEAF1_SSSE3 = 1 << 9,
    LEAF1_FMA = 1 << 12,
    LEAF1_SSE41 = 1 << 19,
    LEAF1_SSE42 = 1 << 20,
    LEAF1_POPCNT = 1 << 23,
    LEAF1_AVX = 1 << 28,
    LEAF1_F16C = 1 << 29,

    LEAF7_EBX_AVX2 = 1 << 5,
    LEAF7_ECX_AVX512_VNNI = 1 << 11,
    LEAF7_EDX_AMX = 1 << 22 | 1 << 24 | 1 << 25, /* BF16, TILE, INT8 */
    LEAF7_EDX_AVX512_FP16 = 1 << 23,
    LEAF7_1_AVX_VNNI = 1 << 4,
    LEAF7_1_AVX512_BF16 = 1 << 5,
    LEAF7_1_AMX_FP16 = 1 << 21,
    LEAF7_1_EDX_AVX_VNNI_INT8 = 1 << 4,
    LEAF7_1_EDX_AVX_NE_CONVERT = 1 << 5,

    XCR0_YMM = 1 << 1 | 1 << 2,
    XCR0_ZMM = 1 << 5 | 1 << 6 | 1 << 7,
    XCR0_TILES = 1 << 17 | 1 << 18,
};
#define LEAF7_EBX_AVX512 (1U << 16 | 1U << 17 | 1U << 30 | 1U << 31) /* F, DQ, BW, VL */

/* Linux's arch/arm64/include/uapi/asm/hwcap.h, which only AArch64 builds could include. */
enum {
    CAP_FP = 1 << 0,
    CAP_ASIMD = 1 << 1,
    CAP_ASIMDHP = 1 << 10,
    CAP_ASIMDDP = 1 << 20,
    CAP_SVE = 1 << 22,
    CAP2_SVE2 = 1 << 1,
    CAP2_SVE_I8MM = 1 << 9,
    CAP2_SVE_BF16 = 1 << 12,
    CAP2_I8MM = 1 << 13,
    CAP2_BF16 = 1 << 14,
    CAP2_SME = 1 << 23,
};
#define CAP2_SME2 (UINT64_C(1) << 37)

/* An ISA needs all that its flags in mk/isa.mk let the compiler use: -msse4.2 brings POPCNT, for one. */
static const kb_isa isas[] = {
    {.name = "scalar"},

    {"sse42", "x86_64",
     .needs = {.leaf1_ecx = LEAF1_SSE3 | LEAF1_SSSE3 | LEAF1_SSE41 | LEAF1_SSE42 | LEAF1_POPCNT}},
    {"avx", "x86_64", "sse42", .needs = {.leaf1_ecx = LEAF1_AVX, .xcr0 = XCR0_YMM}},
    {"avx2", "x86_64", "avx", .needs = {.leaf1_ecx = LEAF1_FMA | LEAF1_F16C, .leaf7_ebx = LEAF7_EBX_AVX2}},
    {"avx_vnni", "x86_64", "avx2", .needs = {.leaf7_1_eax = LEAF7_1_AVX_VNNI}},
    {"avx512", "x86_64", "avx2", .needs = {.leaf7_ebx = LEAF7_EBX_AVX512, .xcr0 = XCR0_ZMM}},
    {"avx512_vnni", "x86_64", "avx512", .needs = {.leaf7_ecx = LEAF7_ECX_AVX512_VNNI}},
    {"avx512_bf16", "x86_64", "avx512", .needs = {.leaf7_1_eax = LEAF7_1_AVX512_BF16}},
    {"avx_vnni_int8", "x86_64", "avx2", {.leaf7_1_edx = LEAF7_1_EDX_AVX_VNNI_INT8}, .detected_only = true},
    {"avx_ne_convert", "x86_64", "avx2", {.leaf7_1_edx = LEAF7_1_EDX_AVX_NE_CONVERT}, .detected_only = true},
    {"avx512_fp16", "x86_64", "avx512", {.leaf7_edx = LEAF7_EDX_AVX512_FP16}, .detected_only = true},
    {"amx", "x86_64", .needs = {.leaf7_edx = LEAF7_EDX_AMX, .xcr0 = XCR0_TILES}, .detected_only = true},
    {"amx_fp16", "x86_64", "amx", {.leaf7_1_eax = LEAF7_1_AMX_FP16}, .detected_only = true},

    {"neon", "aarch64", .needs = {.hwcap = CAP_FP | CAP_ASIMD}},
    {"neon_dot", "aarch64", "neon", .needs = {.hwcap = CAP_ASIMDDP}},
    {"neon_i8mm", "aarch64", "neon_dot", .needs = {.hwcap2 = CAP2_I8MM}},
    {"neon_bf16", "aarch64", "neon", .needs = {.hwcap2 = CAP2_BF16}},
    {"sve", "aarch64", "neon", .needs = {.hwcap = CAP_SVE}},
    {"neon_fp16", "aarch64", "neon", {.hwcap = CAP_ASIMDHP}, .detected_only = true},
    {"sve_i8mm", "aarch64", "sve", {.hwcap2 = CAP2_SVE_I8MM}, .detected_only = true},
    {"sve_bf16", "aarch64", "sve", {.hwcap2 = CAP2_SVE_BF16}, .detected_only = true},
    {"sve2", "aarch64", "sve", {.hwcap2 = CAP2_SVE2}, .detected_only = true},
    /* SME doesn't need SVE. */
    {"sme", "aarch64", "neon", {.hwcap2 = CAP2_SME}, .detected_only = true},
    {"sme2", "aarch64", "sme", {.hwcap2 = CAP2_SME2}, .detected_only = true},
};

size_t kb_isa_count(void) {
    return KB_COUNT(isas);
}

const kb_isa *kb_isa_at(size_t index) {
    return &isas[index];
}

static const kb_isa *find(const char *name) {
    for (size_t i = 0; name && i < KB_COUNT(isas); i++) {
        if (strcmp(name, isas[i].name) == 0) {
            return &isas[i];
        }
    }
    return NULL;
}

static bool covers(uint64_t word, uint64_t bits) {
    return (word & bits) == bits;
}

static bool cpu_has(const kb_features *cpu, const kb_features *needs) {
    return covers(cpu->leaf1_ecx, needs->leaf1_ecx) && covers(cpu->leaf7_ebx, needs->leaf7_ebx) &&
           covers(cpu->leaf7_ecx, needs->leaf7_ecx) && covers(cpu->leaf7_edx, needs->leaf7_edx) &&
           covers(cpu->leaf7_1_eax, needs->leaf7_1_eax) && covers(cpu->leaf7_1_edx, needs->leaf7_1_edx) &&
           covers(cpu->hwcap, needs->hwcap) && covers(cpu->hwcap2, needs->hwcap2);
}

kb_isa_state kb_features_decode(const kb_features *features, const char *name) {
    const kb_isa *isa = find(name);
    kb_isa_state state = isa ? KB_ISA_USABLE : KB_ISA_UNKNOWN;
    for (; isa; isa = find(isa->base)) {
        if (!cpu_has(features, &isa->needs)) {
            return KB_ISA_CPU_LACKS;
        }
        if (!covers(features->xcr0, isa->needs.xcr0)) {
            state = KB_ISA_OS_DISABLED;
        }
    }
    return state;
}

void kb_features_list_unused(const kb_features *features, const kb_strings *used, kb_strings *names) {
    for (size_t i = 0; i < KB_COUNT(isas); i++) {
        if (kb_features_decode(features, isas[i].name) == KB_ISA_USABLE &&
            !kb_strings_contain(used, isas[i].name)) {
            kb_strings_add(names, isas[i].name);
        }
    }
}
