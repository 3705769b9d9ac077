/* The tables of machine.limits. */
#ifndef KB_FORMAT_SECTION_LIMITS_H
#define KB_FORMAT_SECTION_LIMITS_H

#include <cjson/cJSON.h>

#include "format/page.h"

/* Writes nothing for NULL. */
void kb_section_limits(kb_page *page, const cJSON *limits);

#endif
