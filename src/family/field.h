/* One field's value, to and from text. */
#ifndef KB_FAMILY_FIELD_H
#define KB_FAMILY_FIELD_H

#include "base/error.h"
#include "kbench/family.h"

typedef struct kb_digits {
    char text[256]; /* enough for the longest shape or chain */
} kb_digits;

/* Decimal numbers only. A whole one may be written 128.0 or 1e6, and is exact over all 64 bits. */
bool kb_parse_whole(const char *text, int64_t *whole, kb_error *error);
bool kb_parse_real(const char *text, double *real, kb_error *error);

/* A field's default, given the fields before it. False for a required field. */
bool kb_field_default(const kb_field *field, const kb_value *values, kb_value *value);
/* Reads a value in any accepted spelling, and checks its range. */
bool kb_field_parse(const kb_field *field, const char *text, kb_value *value, kb_error *error);

/* The canonical spelling, which may lie in `digits`. A real gets the fewest digits that give the same f32. */
const char *kb_field_text(const kb_field *field, kb_value value, kb_digits *digits);

bool kb_field_check_range(const kb_field *field, int64_t whole, kb_error *error);

#endif
