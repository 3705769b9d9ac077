/* What the CPU says of itself. */
#ifndef KB_MACHINE_IDENTITY_H
#define KB_MACHINE_IDENTITY_H

#include "machine/host.h"

/* Sets the host's `cpu` and `vendor`, and any cache size that is still 0 and that the CPU knows. */
void kb_identify_cpu(kb_host *host);

/* Sets `cpu` and `vendor` from an Arm CPU's main ID register, which is all the name that it has. */
void kb_identify_arm(kb_host *host, uint32_t midr);

#endif
