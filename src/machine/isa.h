/* Which instruction sets this process may use. */
#ifndef KB_MACHINE_ISA_H
#define KB_MACHINE_ISA_H

#include <cjson/cJSON.h>

#include "base/text.h"

typedef enum kb_isa_state {
    KB_ISA_USABLE,
    KB_ISA_CPU_LACKS, /* also every ISA of another architecture */
    KB_ISA_OS_DISABLED,
    KB_ISA_UNKNOWN, /* no ISA has that name */
} kb_isa_state;

/* What the CPU and the OS allow, whether or not this build has kernels for it. Slow under a hypervisor. */
kb_isa_state kb_isa_state_of(const char *name);
/* "the CPU lacks it" */
const char *kb_isa_state_text(kb_isa_state state);
/* Adds the usable ISAs that kernels can name, from "scalar" upwards. */
void kb_isa_list_usable(kb_strings *names);
/* Adds "unused_isas": those that could run here, but that no built-in variant requires. */
void kb_isa_add_unused(cJSON *object);

#endif
