/* What `kbench list` shows of families and shipped configs: as JSON, and that JSON laid out for a terminal.
 */
#ifndef KB_FORMAT_LISTING_H
#define KB_FORMAT_LISTING_H

#include <cjson/cJSON.h>

#include "kbench/family.h"

/* One entry of `variants` below. `library` is NULL for a built-in variant, and `isa` where any will do. */
cJSON *kb_listed_variant(const char *family, const char *name, const char *isa, const char *library);

/* Adds the name, summary, fields, tensors and variants of a family to the array `families`. */
void kb_list_family(cJSON *families, const kb_family *family, const cJSON *variants);
/* Adds the name, description and number of cases of each shipped config to the array `configs`. */
void kb_list_configs(cJSON *configs);

/* Every family in brief, and the configs. */
void kb_print_overview(const cJSON *families, const cJSON *configs);
/* Each family in full. */
void kb_print_families(const cJSON *families);

#endif
