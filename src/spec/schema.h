/* The JSON Schemas (raw case 7) of the files that kbench reads and writes. */
#ifndef KB_SPEC_SCHEMA_H
#define KB_SPEC_SCHEMA_H

#include <cjson/cJSON.h>

#include "embedded.h"

/* The hand-written parts, which mk/schemas.mk builds in. */
extern const kb_embedded_file kb_schema_files[];

/* The text of one of those, by its file's name without .json. */
const char *kb_schema_text(const char *name);

/* For the families that are registered now. */
cJSON *kb_spec_schema(void);

#endif
