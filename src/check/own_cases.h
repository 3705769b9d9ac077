/* The part of an edge sweep that a family lists or draws itself. */
#ifndef KB_CHECK_OWN_CASES_H
#define KB_CHECK_OWN_CASES_H

#include "spec/case.h"

bool kb_add_own_cases(const kb_family *family, kb_level level, uint64_t seed, kb_cases *cases,
                      kb_error *error);

#endif
