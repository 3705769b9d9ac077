/* One field's value, to and from text. case.h declares kb_field_parse and kb_field_default. */
#ifndef KB_SPEC_FIELD_H
#define KB_SPEC_FIELD_H

#include "spec/case.h"

typedef struct kb_digits {
    char text[256]; /* enough for the longest shape or chain */
} kb_digits;

/* Decimal numbers only. A whole one may be written 128.0 or 1e6, and is exact over all 64 bits. */
bool kb_parse_whole(const char *text, int64_t *whole, kb_error *error);
bool kb_parse_real(const char *text, double *real, kb_error *error);

/* The canonical spelling, which may lie in `digits`. A real gets the fewest digits that give the same f32. */
const char *kb_field_text(const kb_field *field, kb_value value, kb_digits *digits);

bool kb_field_check_range(const kb_field *field, int64_t whole, kb_error *error);

#endif
