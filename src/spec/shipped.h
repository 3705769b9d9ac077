/* The specs in configs/, built into the binary by mk/configs.mk. */
#ifndef KB_SPEC_SHIPPED_H
#define KB_SPEC_SHIPPED_H

#include "embedded.h"
#include "spec/document.h"

/* Its name is the file's, without .json. */
typedef kb_embedded_file kb_shipped_config;

/* Sorted by name; ends with a NULL name. */
extern const kb_shipped_config kb_shipped_configs[];

kb_document kb_shipped_document(const kb_shipped_config *config);

#endif
