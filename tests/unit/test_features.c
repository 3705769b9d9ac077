/* ISA detection, on the feature words of real CPUs.
 *
 * The x86 words are from the CPUID dumps in libcpuid's tests/ folder (github.com/anrieff/libcpuid), but for
 * Sapphire Rapids, which is from github.com/InstLatx64/InstLatx64. A dump has no XCR0: it is given here as
 * all that leaf 0xD offers, which is what Linux enables. The Arm words are what qemu 7.2 gives a process. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/memory.h"
#include "machine/isa.h"

/* Leaf 1 ECX; leaf 7 EBX, ECX and EDX; leaf 7.1 EAX; XCR0. */
static const kb_features core_i7_920 = {.leaf1_ecx = 0x0098e3bd};
static const kb_features core_i7_4710mq = {0x7fdafbbf, 0x000027ab, 0, 0, 0, .xcr0 = 0x7};
static const kb_features core_i7_7800x = {0x7ffefbbf, 0xd39ffffb, 0, 0x0c000000, 0, .xcr0 = 0xff};
static const kb_features core_i7_1065g7 = {0x7ffafbbf, 0xf2bf27ef, 0x40405f4e, 0xbc000410, 0, .xcr0 = 0x2e7};
static const kb_features core_i9_12900k = {0x7ffafbff, 0x239ca7eb, 0x98c027ac,
                                           0xfc1cc410, 0x00400810, .xcr0 = 0x207};
static const kb_features xeon_w7_2475x = {0x7ffefbff, 0xf3bfbffb, 0xbb417fee,
                                          0xffdd4430, 0x00001c30, .xcr0 = 0x602e7};
static const kb_features ryzen_5950x = {0x7ed8320b, 0x219c97a9, 0x0040068c, 0x00000010, 0, .xcr0 = 0x207};
static const kb_features ryzen_7600x = {0x7ef8320b, 0xf1bf97a9, 0x00405fce, 0x10000010, 0x20, .xcr0 = 0x2e7};

static const kb_features cortex_a53 = {.hwcap = 0x8fb, .hwcap2 = 0};
static const kb_features neoverse_n1 = {.hwcap = 0x119ffb, .hwcap2 = 0};
static const kb_features a64fx = {.hwcap = 0x415ffb, .hwcap2 = 0};
static const kb_features qemu_max = {.hwcap = 0xecfffffb, .hwcap2 = 0x7f877fff};

static void assert_isas(kb_features features, kb_isa_state state, const char *expected) {
    kb_strings names = {0};
    for (size_t i = 0; i < kb_isa_count(); i++) {
        if (kb_features_decode(&features, kb_isa_at(i)->name) == state) {
            kb_strings_add(&names, kb_isa_at(i)->name);
        }
    }
    char *found = kb_strings_join(&names, " ");
    assert_string_equal(found, expected);
    free(found);
    kb_strings_free(&names);
}

static void real_cpus_get_exactly_their_isas(void **unused) {
    (void)unused;
    const struct {
        const char *name;
        const kb_features *features;
        const char *usable;
    } cpus[] = {
        {"Nehalem", &core_i7_920, "scalar sse42"},
        {"Haswell", &core_i7_4710mq, "scalar sse42 avx avx2"},
        {"Skylake-X", &core_i7_7800x, "scalar sse42 avx avx2 avx512"},
        {"Ice Lake", &core_i7_1065g7, "scalar sse42 avx avx2 avx512 avx512_vnni"},
        {"Alder Lake", &core_i9_12900k, "scalar sse42 avx avx2 avx_vnni"},
        {"Sapphire Rapids", &xeon_w7_2475x,
         "scalar sse42 avx avx2 avx_vnni avx512 avx512_vnni avx512_bf16 avx512_fp16 amx"},
        {"Zen 3", &ryzen_5950x, "scalar sse42 avx avx2"},
        {"Zen 4", &ryzen_7600x, "scalar sse42 avx avx2 avx512 avx512_vnni avx512_bf16"},
        {"Cortex-A53", &cortex_a53, "scalar neon"},
        {"Neoverse N1", &neoverse_n1, "scalar neon neon_dot neon_fp16"},
        {"A64FX", &a64fx, "scalar neon sve neon_fp16"},
        {"qemu's max", &qemu_max,
         "scalar neon neon_dot neon_i8mm neon_bf16 sve neon_fp16 sve_i8mm sve_bf16 sve2 sme"},
    };
    for (size_t i = 0; i < KB_COUNT(cpus); i++) {
        print_message("%s\n", cpus[i].name);
        assert_isas(*cpus[i].features, KB_ISA_USABLE, cpus[i].usable);
        assert_isas(*cpus[i].features, KB_ISA_OS_DISABLED, "");
    }
}

static kb_features with_xcr0(kb_features features, uint64_t xcr0) {
    features.xcr0 = xcr0;
    return features;
}

static void registers_that_the_os_does_not_save_are_disabled(void **unused) {
    (void)unused;
    assert_isas(with_xcr0(ryzen_7600x, 0x207), KB_ISA_OS_DISABLED, "avx512 avx512_vnni avx512_bf16");
    assert_isas(with_xcr0(ryzen_7600x, 0x207), KB_ISA_USABLE, "scalar sse42 avx avx2");
    assert_isas(with_xcr0(core_i7_7800x, 0x67), KB_ISA_OS_DISABLED, "avx512"); /* all but ZMM16 to 31 */
    assert_isas(with_xcr0(xeon_w7_2475x, 0x2e7), KB_ISA_OS_DISABLED, "amx");   /* Linux before 5.16 */
    /* Without XSAVE. What the CPU lacks is still the CPU's doing. */
    assert_isas(with_xcr0(core_i7_4710mq, 0), KB_ISA_OS_DISABLED, "avx avx2");
    assert_isas(with_xcr0(core_i7_4710mq, 0), KB_ISA_USABLE, "scalar sse42");
}

/* A hypervisor may hide any one bit, whatever else it shows. */
static void one_hidden_bit_takes_every_isa_above_it(void **unused) {
    (void)unused;
    const int sse42_bits[] = {0, 9, 19, 20, 23}, avx2_bits[] = {12, 29}, avx512_bits[] = {16, 17, 30, 31};
    for (size_t i = 0; i < KB_COUNT(sse42_bits); i++) {
        kb_features features = ryzen_7600x;
        features.leaf1_ecx &= ~(1U << sse42_bits[i]);
        assert_isas(features, KB_ISA_USABLE, "scalar");
    }
    for (size_t i = 0; i < KB_COUNT(avx2_bits); i++) {
        kb_features features = ryzen_7600x;
        features.leaf1_ecx &= ~(1U << avx2_bits[i]);
        assert_isas(features, KB_ISA_USABLE, "scalar sse42 avx");
    }
    for (size_t i = 0; i < KB_COUNT(avx512_bits); i++) {
        kb_features features = ryzen_7600x;
        features.leaf7_ebx &= ~(1U << avx512_bits[i]);
        assert_isas(features, KB_ISA_USABLE, "scalar sse42 avx avx2");
    }
}

static void assert_unused(kb_features features, const char *used, const char *expected) {
    kb_strings used_names = {0}, names = {0};
    kb_strings_split(&used_names, used, " ");
    kb_features_list_unused(&features, &used_names, &names);
    char *found = kb_strings_join(&names, " ");
    assert_string_equal(found, expected);
    free(found);
    kb_strings_free(&names);
    kb_strings_free(&used_names);
}

static void unused_isas_are_those_that_could_run(void **unused) {
    (void)unused;
    const char *x86 = "scalar sse42 avx avx2 avx_vnni avx512 avx512_vnni avx512_bf16";
    assert_unused(ryzen_7600x, x86, "");
    assert_unused(ryzen_7600x, "scalar sse42 avx avx2 avx512 avx512_vnni",
                  "avx512_bf16"); /* an old compiler */
    assert_unused(xeon_w7_2475x, x86, "avx512_fp16 amx");
    kb_features newer = xeon_w7_2475x;
    newer.leaf7_1_eax |= 1U << 21;
    newer.leaf7_1_edx |= 1U << 4 | 1U << 5;
    assert_unused(newer, x86, "avx_vnni_int8 avx_ne_convert avx512_fp16 amx amx_fp16");
    assert_unused(with_xcr0(newer, 0x207), x86, "avx_vnni_int8 avx_ne_convert");
    const kb_features without_sve = {.hwcap = 0x3, .hwcap2 = 1U << 23 | UINT64_C(1) << 37};
    assert_unused(without_sve, "scalar neon", "sme sme2");
}

static void names_are_exact(void **unused) {
    (void)unused;
    assert_int_equal(kb_features_decode(&ryzen_7600x, "avx3"), KB_ISA_UNKNOWN);
    assert_int_equal(kb_features_decode(&ryzen_7600x, ""), KB_ISA_UNKNOWN);
    assert_int_equal(kb_features_decode(&ryzen_7600x, "neon"), KB_ISA_CPU_LACKS);
    assert_int_equal(kb_features_decode(&qemu_max, "avx2"), KB_ISA_CPU_LACKS);
}

/* Or their variants would get no share of a limit. Those of another architecture are its build's concern. */
static void no_isa_with_kernels_lacks_a_peak(void **unused) {
    (void)unused;
    for (size_t i = 0; i < kb_isa_count(); i++) {
        for (kb_arithmetic kind = KB_ARITHMETIC_F32; kind <= KB_ARITHMETIC_COMPARE64; kind++) {
            assert_false(kb_isa_lacks_peak(kb_isa_at(i)->name, kind));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_cpus_get_exactly_their_isas),
        cmocka_unit_test(registers_that_the_os_does_not_save_are_disabled),
        cmocka_unit_test(one_hidden_bit_takes_every_isa_above_it),
        cmocka_unit_test(unused_isas_are_those_that_could_run),
        cmocka_unit_test(names_are_exact),
        cmocka_unit_test(no_isa_with_kernels_lacks_a_peak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
