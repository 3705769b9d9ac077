/* Replaces a file so that a reader sees its old content or all of the new, never a part. A symbolic link
 * stays, and its target is replaced. Pipes, devices and this process's own streams are written in place. */
#ifndef KB_RUN_REPLACE_H
#define KB_RUN_REPLACE_H

#include <stdio.h>

#include "base/error.h"

typedef struct kb_replacement {
    FILE *stream;
    const char *path;
    char *target, *temporary; /* NULL when writing in place */
} kb_replacement;

/* Whether replacing `path` would work now. It changes nothing. */
bool kb_replace_try(const char *path, kb_error *error);
/* Whether it would leave `path` a file like any other, and if so, whether something in it would be lost. */
bool kb_replace_makes_file(const char *path);
bool kb_replace_loses_content(const char *path);
bool kb_replace_begin(kb_replacement *file, const char *path, kb_error *error);
/* Follows each successful begin. */
bool kb_replace_finish(kb_replacement *file, kb_error *error);

#endif
