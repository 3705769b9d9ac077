/* The families of this build, with their variants. */
#ifndef KB_BUILTINS_H
#define KB_BUILTINS_H

#include "kbench/family.h"

int kb_builtin_count(void);
const kb_family *kb_builtin_family(int index);
/* From the lowest ISA to the highest. Past the last built-in family there are none. */
const kb_plugin *kb_builtin_kernels(int index);

#endif
