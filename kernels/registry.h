/* The families of this build, and their built-in variants. */
#ifndef KB_REGISTRY_H
#define KB_REGISTRY_H

#include "family.h"

int kb_family_count(void);
const kb_family *kb_family_at(int index);
/* NULL if there is none of that exact name. */
const kb_family *kb_family_find(const char *name);

/* The built-in variants of kb_family_at(index), from the lowest ISA to the highest. */
const kb_plugin *kb_builtin_kernels(int index);

#endif
