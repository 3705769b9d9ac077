/* The built-in families, and then those that plugins have brought. */
#ifndef KB_FAMILY_REGISTRY_H
#define KB_FAMILY_REGISTRY_H

#include "base/text.h"
#include "builtins.h"
#include "embedded.h"

#define KB_FAMILIES_SYMBOL "kb_families_entry"

typedef struct kb_plugin_family {
    const kb_family *family;
    const char *library;        /* what dlopen was given */
    const char *argument;       /* in the supervisor: how the user named it */
    const kb_family_list *list; /* in the process that loaded it */
} kb_plugin_family;

/* The specs in configs/, sorted by name, which is the file's without .json. A SPEC argument may name one of
 * these or a family, so no family may take such a name. */
extern const kb_embedded_file kb_shipped_configs[];

int kb_family_count(void);
const kb_family *kb_family_at(int index);
void kb_family_names(kb_strings *names);
/* Each of these gives NULL if there is none. Only the first forgives letter case and padding. */
const kb_family *kb_family_named(const char *text);
const kb_family *kb_family_find(const char *name);
const kb_family *kb_family_of_field(const kb_field *field);
/* NULL for a built-in family. */
const kb_plugin_family *kb_plugin_family_of(const kb_family *family);

/* A kb_value is too small for a shape, and plugins rely on equal shapes having one address, for good. */
kb_value kb_shape_value(const kb_shape *shape);

/* NULL on failure. A library stays loaded until the process ends. */
void *kb_library_open(const char *library, kb_error *error);
/* The library's own export of that name, or NULL: dlsym alone would take one from a library that it links. */
void *kb_library_symbol(void *handle, const char *name);

/* Both add a library's families, while no other thread uses the registry. A library that has none, or whose
 * families are in already, is no error. A worker calls the first; `only` leaves out those of other names. */
bool kb_register_families(void *handle, const char *library, const char *only, kb_error *error);
/* The supervisor has the family process load it. *unopened says whether dlopen was what failed. */
bool kb_load_families(const char *library, const char *argument, bool *unopened, kb_error *error);

#endif
