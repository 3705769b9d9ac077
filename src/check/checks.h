/* The checks: which inputs each gives a variant, where it puts them, and what it looks at afterwards. */
#ifndef KB_CHECK_CHECKS_H
#define KB_CHECK_CHECKS_H

#include "check/case_run.h"

/* Runs every check on every variant run, until its first failure. False only if a --dump file can't be
 * written; the checks are complete even then. */
bool kb_check_case(kb_case_run *case_run, kb_error *error);

#endif
