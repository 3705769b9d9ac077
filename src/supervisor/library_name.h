/* From what a user types after --lib to a file and a name. Every result is allocated. */
#ifndef KB_SUPERVISOR_LIBRARY_NAME_H
#define KB_SUPERVISOR_LIBRARY_NAME_H

#include "base/error.h"
#include "base/text.h"

/* This program's file. */
char *kb_own_path(void);

/* An argument that was compiled, and the library that came of it. */
typedef struct kb_built {
    char *argument, *library;
} kb_built;

typedef struct kb_built_list {
    kb_built *items;
    size_t count;
} kb_built_list;

/* NULL if that argument was not compiled, or there is no list. The result is the list's. */
const char *kb_built_find(const kb_built_list *built, const char *argument);
void kb_built_free(kb_built_list *built);

/* Splits [LABEL=]PATH. *label stays NULL without one, and *library is what to give to dlopen. */
bool kb_library_resolve(const kb_built_list *built, const char *argument, char **label, char **library,
                        kb_error *error);

/* Fails, naming it, on the first of these arguments that leads to no library. */
bool kb_libraries_resolve(const kb_strings *libraries, kb_error *error);

/* "/usr/lib/libopenblas.so.0" gives "openblas". */
char *kb_library_short_name(const char *path);
bool kb_library_is_shipped(const char *path);

#endif
