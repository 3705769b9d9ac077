/* The files that this command reads, known by their inodes, so that no output replaces one by any name. */
#ifndef KB_BASE_INPUTS_H
#define KB_BASE_INPUTS_H

#include <stdbool.h>
#include <stdio.h>

/* Each ignores what isn't a regular file. "-" is standard input. Only the first thread may call them. */
void kb_inputs_add(const char *path);
void kb_inputs_add_stream(FILE *file);

bool kb_is_input(const char *path);

#endif
