#include "machine/isa.h"

#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "builtins.h"
#include "isas.h"
#include "limits/peaks.h"
#include "machine/host.h"

static const kb_isa isas[] = {KB_ISA_ROWS};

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
           covers(cpu->hwcap, needs->hwcap) && covers(cpu->hwcap2, needs->hwcap2) &&
           covers(cpu->riscv, needs->riscv);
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

bool kb_isa_is_extension(const char *name) {
    const kb_isa *isa = find(name);
    return isa && !strstr(isa->arithmetic, "f32");
}

static kb_features all_needs(const kb_isa *isa) {
    kb_features all;
    memset(&all, 0, sizeof all);
    for (; isa; isa = find(isa->base)) {
        for (size_t i = 0; i < sizeof all; i++) {
            ((unsigned char *)&all)[i] |= ((const unsigned char *)&isa->needs)[i];
        }
    }
    return all;
}

bool kb_isa_covers(const char *name, const char *lower) {
    const kb_isa *own = find(name), *other = find(lower);
    const kb_features has = all_needs(own);
    bool covered = !own || !other || kb_features_decode(&has, lower) == KB_ISA_USABLE;
    /* The same extension of a wider base. */
    for (const kb_isa *twin = isas; twin < isas + KB_COUNT(isas) && !covered; twin++) {
        covered = kb_isa_is_extension(lower) && strcmp(twin->arithmetic, other->arithmetic) == 0 &&
                  twin > other && kb_features_decode(&has, twin->name) == KB_ISA_USABLE;
    }
    return covered;
}

void kb_features_list_unused(const kb_features *features, const kb_strings *used, kb_strings *names) {
    for (size_t i = 0; i < KB_COUNT(isas); i++) {
        if (kb_features_decode(features, isas[i].name) == KB_ISA_USABLE &&
            !kb_strings_contain(used, isas[i].name)) {
            kb_strings_add(names, isas[i].name);
        }
    }
}

#if defined(__x86_64__)
#include <libcpuid/libcpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

/* libcpuid's own flags can't decide dispatch: they never consult XCR0, and 0.6 misses AVX-512 on AMD. */
typedef struct cpuid_leaf {
    uint32_t eax, ebx, ecx, edx;
} cpuid_leaf;

static cpuid_leaf read_leaf(uint32_t leaf, uint32_t subleaf) {
    uint32_t registers[4] = {leaf, 0, subleaf, 0};
    cpu_exec_cpuid_ext(registers);
    return (cpuid_leaf){registers[0], registers[1], registers[2], registers[3]};
}

static uint64_t read_xcr0(void) {
    uint32_t low = 0, high = 0;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    /* Linux kills a process that uses AMX's tiles without asking, and may refuse. See ARCH_REQ_XCOMP_PERM in
     * its Documentation/arch/x86/xstate.rst. */
    const long request = 0x1023, tile_data = 18;
    if ((low >> tile_data & 1) && syscall(SYS_arch_prctl, request, tile_data) != 0) {
        low &= ~(1U << tile_data);
    }
    return (uint64_t)high << 32 | low;
}

kb_features kb_features_read(void) {
    const uint32_t osxsave = 1U << 27; /* without it, XGETBV is an illegal instruction */
    kb_features features = {.leaf1_ecx = read_leaf(1, 0).ecx};
    if (features.leaf1_ecx & osxsave) {
        features.xcr0 = read_xcr0();
    }
    /* Asked for a leaf beyond its last, an Intel CPU answers with the last one's data. */
    if (read_leaf(0, 0).eax >= 7) {
        const cpuid_leaf leaf7 = read_leaf(7, 0);
        features.leaf7_ebx = leaf7.ebx;
        features.leaf7_ecx = leaf7.ecx;
        features.leaf7_edx = leaf7.edx;
        const cpuid_leaf leaf7_1 = leaf7.eax >= 1 ? read_leaf(7, 1) : (cpuid_leaf){0};
        features.leaf7_1_eax = leaf7_1.eax;
        features.leaf7_1_edx = leaf7_1.edx;
    }
    return features;
}

#elif defined(__riscv)
/* qemu 7 leaves V out of the auxiliary vector, and every CPU of --target has it. */
kb_features kb_features_read(void) {
    return (kb_features){.riscv = 1 << ('V' - 'A')};
}

#else
#include <sys/auxv.h>

kb_features kb_features_read(void) {
    return (kb_features){.hwcap = getauxval(AT_HWCAP), .hwcap2 = getauxval(AT_HWCAP2)};
}
#endif

kb_isa_state kb_isa_state_of(const char *name) {
    const kb_features features = kb_features_read();
    return kb_features_decode(&features, name);
}

const char *kb_isa_state_text(kb_isa_state state) {
    static const char *const texts[] = {
        [KB_ISA_USABLE] = "usable",
        [KB_ISA_CPU_LACKS] = "the CPU lacks it",
        [KB_ISA_OS_DISABLED] = "the OS disabled it",
        [KB_ISA_UNKNOWN] = "no ISA has that name",
    };
    return texts[state];
}

void kb_isa_list_usable(kb_strings *names) {
    const kb_features features = kb_features_read();
    for (size_t i = 0; i < kb_isa_count(); i++) {
        const kb_isa *isa = kb_isa_at(i);
        if (!isa->detected_only && kb_features_decode(&features, isa->name) == KB_ISA_USABLE) {
            kb_strings_add(names, isa->name);
        }
    }
}

bool kb_isa_lacks_peak(const char *name, kb_arithmetic kind) {
    for (const kb_isa *isa = find(name); isa; isa = find(isa->base)) {
        if (kb_build_has_isa(isa->name) &&
            kb_peak_is_missing(kb_peak_loops, isa->name, isa->arithmetic, kind)) {
            return true;
        }
    }
    return false;
}

void kb_isa_add_unused(cJSON *object) {
    kb_strings used = {0}, unused = {0};
    for (int family = 0; family < kb_builtin_count(); family++) {
        const kb_plugin *kernels = kb_builtin_kernels(family);
        for (uint32_t i = 0; i < kernels->variant_count; i++) {
            kb_strings_add_once(&used, kernels->variants[i].isa ? kernels->variants[i].isa : "scalar");
        }
    }
    const kb_features features = kb_features_read();
    kb_features_list_unused(&features, &used, &unused);
    kb_json_add_strings(object, "unused_isas", &unused);
    kb_strings_free(&unused);
    kb_strings_free(&used);
}
