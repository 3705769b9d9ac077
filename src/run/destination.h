/* The files that outputs go to: choosing them, trying them before any work is done, and writing them safely.
 */
#ifndef KB_RUN_DESTINATION_H
#define KB_RUN_DESTINATION_H

#include "format/formats.h"

/* Adds the paths that `run` writes without -o, named by `stem` and the time. They are in results/, or where
 * the working folder is not the user's to write in, in kbench/results of their state folder. */
bool kb_outputs_default(const char *stem, kb_strings *paths, kb_error *error);

/* Checks that `format` (NULL is the default) and each path's extension can hold reports, and that each path
 * can be written. None may be an input, so read those first. Nothing that exists is changed. */
bool kb_outputs_try(const char *format, const kb_strings *paths, kb_error *error);
/* The same, for comparisons or both kinds. */
bool kb_outputs_try_for(kb_content content, const char *format, const kb_strings *paths, kb_error *error);
/* Checks that no input is among the files that --dump may write in `folder`, which may be NULL. */
bool kb_outputs_try_dump(const char *folder, kb_error *error);

/* Replaces a file so that a reader sees its old content or all of the new, never a part. A symbolic link
 * stays, and its target is replaced. Streams are written in place. */
bool kb_destination_write(const char *path, const char *text, kb_error *error);
/* A pipe, a device, or this process's standard output or error. */
bool kb_destination_is_stream(const char *path);
/* Whether writing it would lose something. */
bool kb_destination_has_content(const char *path);

#endif
