/* The instruction sets that kbench knows, and which of them this process may use. */
#ifndef KB_MACHINE_ISA_H
#define KB_MACHINE_ISA_H

#include <cjson/cJSON.h>
#include <stdint.h>

#include "base/text.h"
#include "kbench/roofs.h"

typedef enum kb_isa_state {
    KB_ISA_USABLE,
    KB_ISA_CPU_LACKS, /* also every ISA of another architecture */
    KB_ISA_OS_DISABLED,
    KB_ISA_UNKNOWN, /* no ISA has that name */
} kb_isa_state;

#if defined(__x86_64__)
#define KB_ARCH "x86_64"
#elif defined(__aarch64__)
#define KB_ARCH "aarch64"
#elif defined(__riscv)
#define KB_ARCH "riscv64" /* only the worker of --target */
#else
#error "kbench runs on x86-64 and AArch64"
#endif

/* Words of other architectures, and of leaves that the CPU doesn't have, are 0. */
typedef struct kb_features {
    uint32_t leaf1_ecx, leaf7_ebx, leaf7_ecx, leaf7_edx, leaf7_1_eax, leaf7_1_edx; /* x86-64: CPUID */
    uint64_t xcr0;          /* x86-64: the registers that the OS saves; 0 without OSXSAVE */
    uint64_t hwcap, hwcap2; /* AArch64: the auxiliary vector */
    uint64_t riscv;         /* a bit for each extension's letter, from A */
} kb_features;

/* A row of mk/isa.mk. */
typedef struct kb_isa {
    const char *name;
    const char *arch;       /* as `uname -m` spells it; NULL for all */
    const char *base;       /* the ISA whose needs this one inherits, or NULL */
    const char *arithmetic; /* what it has instructions of its own for, such as "bf16 int8" */
    bool detected_only;     /* shown by `info`, but no kernel is compiled for it */
    kb_features needs;      /* every bit must be set */
} kb_isa;

/* Within an architecture, from the lowest to the highest. */
size_t kb_isa_count(void);
const kb_isa *kb_isa_at(size_t index);

/* Pure, as the next one is, so that tests can feed it any CPU. */
kb_isa_state kb_features_decode(const kb_features *features, const char *name);

/* Whether it only adds some instructions to its base. */
bool kb_isa_is_extension(const char *name);
/* Whether one ISA can do all that a lower one can: AVX-512 can't what AVX-VNNI does, but with its own VNNI it
 * can. True of names that are unknown. */
bool kb_isa_covers(const char *name, const char *lower);

/* Adds the usable ISAs that are not among `used`. */
void kb_features_list_unused(const kb_features *features, const kb_strings *used, kb_strings *names);

/* This CPU's words. At most four CPUID instructions, each of which traps under a hypervisor. It also asks
 * Linux for AMX's tiles, for all of the process's threads. */
kb_features kb_features_read(void);

/* What the CPU and the OS allow, whether or not this build has kernels for it. Slow under a hypervisor. */
kb_isa_state kb_isa_state_of(const char *name);
/* "the CPU lacks it" */
const char *kb_isa_state_text(kb_isa_state state);
/* Adds the usable ISAs that kernels can name, from "scalar" upwards. */
void kb_isa_list_usable(kb_strings *names);
/* Whether this build has kernels for the ISA, or for one that it builds on, which may be faster at that
 * arithmetic than any of its peak loops. NULL is baseline code. */
bool kb_isa_lacks_peak(const char *name, kb_arithmetic kind);
/* Adds "unused_isas": those that could run here, but that no built-in variant requires. */
void kb_isa_add_unused(cJSON *object);

#endif
