/* One problem of a JSON spec, multiplied out to cases. */
#ifndef KB_SPEC_PROBLEM_H
#define KB_SPEC_PROBLEM_H

#include "base/text.h"
#include "spec/case.h"
#include "spec/place.h"

/* What the problems of one spec share. */
typedef struct kb_expansion {
    const char *origin; /* how messages name the spec */
    const char *name;
    const char *folder; /* what relative paths start from: empty, or ending in a slash */
    kb_place defaults;
    kb_cases *cases;
    kb_strings *notes;
    size_t combinations;     /* so far, dropped ones included */
    size_t thinned_problems; /* those that have lost a combination */
} kb_expansion;

/* Refuses duplicate keys, and keys that no family has. Values are checked where they apply. */
bool kb_defaults_check(const kb_place *defaults, kb_error *error);

bool kb_problem_expand(kb_expansion *spec, const kb_place *problem, kb_error *error);

#endif
