/* The JSON Schema of a family's fields, from its table. References are into spec_frame.json's definitions. */
#ifndef KB_SPEC_FIELD_SCHEMA_H
#define KB_SPEC_FIELD_SCHEMA_H

#include "base/json.h"
#include "kbench/family.h"

/* Parses a small schema that is written with ' for ". Whatever it formats must need no escapes. */
cJSON *kb_schema_of(const char *format, ...) KB_PRINTF(1);

/* A closed object with "family", which is all that it has so far. */
cJSON *kb_problem_schema(void);

/* A problem of this family, to be stored as the definition "family.NAME". */
cJSON *kb_family_schema(const kb_family *family);

#endif
