/* --match */
#ifndef KB_SPEC_MATCH_H
#define KB_SPEC_MATCH_H

#include "base/text.h"
#include "spec/case.h"

/* Drops each case whose id and name match none of the globs. No globs keep all; keeping none is an error. */
bool kb_cases_keep_matching(kb_cases *cases, const kb_strings *globs, kb_error *error);

#endif
