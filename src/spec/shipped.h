/* The specs in configs/, built into the binary by scripts/embed-configs.sh. */
#ifndef KB_SPEC_SHIPPED_H
#define KB_SPEC_SHIPPED_H

#include "spec/document.h"

typedef struct kb_shipped_config {
    const char *name; /* the file's, without .json */
    const unsigned char *bytes;
    size_t size;
} kb_shipped_config;

/* Sorted by name; ends with a NULL name. */
extern const kb_shipped_config kb_shipped_configs[];

kb_document kb_shipped_document(const kb_shipped_config *config);

#endif
