/* The families of this build, with their variants, and then those that plugins have brought. */
#ifndef KB_REGISTRY_H
#define KB_REGISTRY_H

#include "kbench/family.h"

/* A plugin's family, as this build lays it out. */
typedef struct kb_plugin_family {
    kb_family family;
    kb_field fields[KB_MAX_FIELDS];
    kb_family_list sizes; /* as the plugin lists them */
    const char *library;  /* what dlopen was given */
    const char *argument; /* how the user named it; NULL in a worker */
    struct kb_plugin_family *next;
} kb_plugin_family;

/* Keeps it for good. No other thread may be using the registry. */
void kb_family_add(kb_plugin_family *plugin_family);
/* NULL for a built-in family. */
const kb_plugin_family *kb_plugin_family_of(const kb_family *family);
/* NULL if no family's table has it. */
const kb_family *kb_family_of_field(const kb_field *field);

int kb_builtin_count(void);
int kb_family_count(void);
const kb_family *kb_family_at(int index);
/* NULL if there is none of that exact name. */
const kb_family *kb_family_find(const char *name);

/* The built-in variants of kb_family_at(index), from the lowest ISA to the highest. A plugin's family has
 * none. */
const kb_plugin *kb_builtin_kernels(int index);

#endif
