/* The tables of machine.limits. */
#ifndef KB_REPORT_SECTION_LIMITS_H
#define KB_REPORT_SECTION_LIMITS_H

#include <cjson/cJSON.h>

#include "report/page.h"

/* Writes nothing for NULL. */
void kb_section_limits(kb_page *page, const cJSON *limits);

#endif
