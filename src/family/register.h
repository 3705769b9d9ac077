/* Puts a loaded library's families into the registry, in a worker or in the supervisor. */
#ifndef KB_FAMILY_REGISTER_H
#define KB_FAMILY_REGISTER_H

#include "base/error.h"

#define KB_FAMILIES_SYMBOL "kb_families_entry"

/* NULL on failure. A library stays loaded until the process ends. */
void *kb_library_open(const char *library, kb_error *error);

/* The library's own export of that name, or NULL: dlsym alone would take one from a library that it links. */
void *kb_library_symbol(void *handle, const char *name);

/* `argument` is how the user named the library. With `only`, the families of other names are left out.
 * A library that has no families, or whose families are in already, is no error. */
bool kb_register_families(void *handle, const char *library, const char *argument, const char *only,
                          kb_error *error);

#endif
