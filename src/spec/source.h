/* A spec's bytes, as text. */
#ifndef KB_SPEC_SOURCE_H
#define KB_SPEC_SOURCE_H

#include <stdio.h>

#include "base/error.h"

/* Reads to the end, but no further than the limit on a spec's size. `*bytes` is allocated. */
bool kb_source_read(FILE *file, char **bytes, size_t *size, kb_error *error);

/* UTF-8 or UTF-16, with or without a byte order mark, to an allocated UTF-8 string without one. */
bool kb_source_decode(const char *bytes, size_t size, char **text, kb_error *error);

#endif
