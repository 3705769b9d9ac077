/* The checks: which inputs each gives a variant, where it puts them, and what it looks at afterwards. */
#ifndef KB_CHECK_CHECKS_H
#define KB_CHECK_CHECKS_H

#include "check/case_run.h"

/* Runs every check on every variant run, until its first failure. False only if a --dump file can't be
 * written; the checks are complete even then. */
bool kb_check_case(kb_case_run *case_run, kb_error *error);

/* Cuts a failure down to a small case that fails in the same way. */
/* Sets the failure's `shrunk` and rewrites its message, unless no smaller case fails so. A mismatch's message
 * also gets what only further calls can tell, such as the inputs behind the element. It uses the arena
 * and the variant run's worker, so nothing of the variant run's own case run may still be prepared. */
void kb_shrink(const kb_case_run *case_run, kb_variant_run *run);

#endif
