/* The values that one key of a problem takes: a single one, a range, or a list of those. */
#ifndef KB_SPEC_RANGES_H
#define KB_SPEC_RANGES_H

#include "spec/keys.h"
#include "spec/place.h"

typedef struct kb_choices {
    kb_choice *choices;
    size_t count;
} kb_choices;

/* Gives at least one choice and at most KB_MAX_CASES. `inherited`, the spec's default for the key, stands
 * in where `given` is missing or null. The caller frees `sweep->choices`, also after an error. */
bool kb_choices_read(const kb_family *family, int key, const kb_place *given, const kb_place *inherited,
                     kb_choices *values, kb_error *error);

#endif
