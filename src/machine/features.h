/* From a CPU's raw feature words to the state of each ISA. Pure, so that tests can feed it any CPU. */
#ifndef KB_MACHINE_FEATURES_H
#define KB_MACHINE_FEATURES_H

#include <stdint.h>

#include "machine/isa.h"

#if defined(__x86_64__)
#define KB_ARCH "x86_64"
#elif defined(__aarch64__)
#define KB_ARCH "aarch64"
#else
#error "kbench runs on x86-64 and AArch64"
#endif

/* Words of the other architecture, and of leaves that the CPU doesn't have, are 0. */
typedef struct kb_features {
    uint32_t leaf1_ecx, leaf7_ebx, leaf7_ecx, leaf7_edx, leaf7_1_eax, leaf7_1_edx; /* x86-64: CPUID */
    uint64_t xcr0;          /* x86-64: the registers that the OS saves; 0 without OSXSAVE */
    uint64_t hwcap, hwcap2; /* AArch64: the auxiliary vector */
} kb_features;

typedef struct kb_isa {
    const char *name;
    const char *arch;   /* as `uname -m` spells it; NULL for all */
    const char *base;   /* the ISA whose needs this one inherits, or NULL */
    kb_features needs;  /* every bit must be set */
    bool detected_only; /* shown by `info`, but no kernel is compiled for it */
} kb_isa;

/* Within an architecture, from the lowest to the highest. */
size_t kb_isa_count(void);
const kb_isa *kb_isa_at(size_t index);

kb_isa_state kb_features_decode(const kb_features *features, const char *name);

/* Adds the usable ISAs that are not among `used`. */
void kb_features_list_unused(const kb_features *features, const kb_strings *used, kb_strings *names);

/* This CPU's words. At most four CPUID instructions, each of which traps under a hypervisor. */
kb_features kb_features_read(void);

#endif
