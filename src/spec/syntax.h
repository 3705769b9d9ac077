/* JSON as people write it, parsed by cJSON, with what cJSON forgets: lines, and the digits of numbers. */
#ifndef KB_SPEC_SYNTAX_H
#define KB_SPEC_SYNTAX_H

#include <cjson/cJSON.h>

#include "base/error.h"

enum {
    KB_MAX_CASES = 100000,
    KB_MAX_NESTING = 64,
};

/* Allows comments and trailing commas, which it blanks out in `text`. The caller deletes `*root`. */
bool kb_syntax_parse(char *text, cJSON **root, kb_error *error);

/* The line on which an item of that tree starts. */
int kb_syntax_line(const cJSON *item);
/* A string, number, boolean or null as it was written; NULL for a list or an object. */
const char *kb_syntax_text(const cJSON *item);

#endif
