/* The files that outputs go to: choosing them, trying them before any work is done, and writing them safely.
 */
#ifndef KB_RUN_DESTINATION_H
#define KB_RUN_DESTINATION_H

#include "format/formats.h"

/* Where a command's report or comparison goes. */
typedef struct kb_outputs {
    const char *format; /* for standard output; NULL is the default */
    kb_strings paths;
    char *checkpoint; /* its path, once one is saved; see output.h */
    double checkpoint_begun, next_checkpoint;
    bool verbose, written;
} kb_outputs;

void kb_outputs_free(kb_outputs *outputs);

/* Adds the paths that `run` writes without -o, named by `stem` and the time. They are in results/, or where
 * the working folder is not the user's to write in, in kbench/results of their state folder. */
bool kb_outputs_default(kb_outputs *outputs, const char *stem, kb_error *error);

/* Checks that every format can hold `content`, and that each path can be written. None may be an input, so
 * read those first. Nothing that exists is changed. */
bool kb_outputs_try(const kb_outputs *outputs, kb_content content, kb_error *error);
/* Checks that no input is among the files that --dump may write in `folder`, which may be NULL. */
bool kb_outputs_try_dump(const char *folder, kb_error *error);

/* Replaces a file so that a reader sees its old content or all of the new, never a part. A symbolic link
 * stays, and its target is replaced. Streams are written in place. */
bool kb_destination_write(const char *path, const char *bytes, size_t size, kb_error *error);
/* A pipe, a device, or this process's standard output or error. */
bool kb_destination_is_stream(const char *path);
/* Whether writing it would lose something. */
bool kb_destination_has_content(const char *path);

#endif
