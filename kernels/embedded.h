/* Files that the build puts into a binary: see EMBED in mk/embedded.mk. */
#ifndef KB_EMBEDDED_H
#define KB_EMBEDDED_H

#include <stddef.h>

/* A table of these is in the order given to EMBED, and ends with a NULL name. */
typedef struct kb_embedded_file {
    const char *name;           /* without its folder */
    const unsigned char *bytes; /* followed by a zero, so text is a C string */
    size_t size;
} kb_embedded_file;

#endif
