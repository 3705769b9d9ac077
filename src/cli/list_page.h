/* The trees of list_families.h, laid out for a terminal. */
#ifndef KB_CLI_LIST_PAGE_H
#define KB_CLI_LIST_PAGE_H

#include <cjson/cJSON.h>

void kb_print_overview(const cJSON *families, const cJSON *configs);
void kb_print_families(const cJSON *families);

#endif
