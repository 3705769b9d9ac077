/* What `kbench list` shows about families: all of them in brief, or one in full. */
#ifndef KB_CLI_LIST_FAMILIES_H
#define KB_CLI_LIST_FAMILIES_H

#include <cjson/cJSON.h>

#include "kbench/family.h"

/* One entry of `variants` below. `library` is NULL for a built-in variant, and `isa` where any will do. */
cJSON *kb_listed_variant(const char *family, const char *name, const char *isa, const char *library);

/* Adds the name, summary, fields, tensors and variants of a family to the array `families`. */
void kb_list_family(cJSON *families, const kb_family *family, const cJSON *variants);
/* Adds the name, description and number of cases of each shipped config to the array `configs`. */
void kb_list_configs(cJSON *configs);

#endif
