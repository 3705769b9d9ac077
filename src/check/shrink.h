/* Cuts a failure down to a small case that fails in the same way. */
#ifndef KB_CHECK_SHRINK_H
#define KB_CHECK_SHRINK_H

#include "check/case_run.h"

/* Sets the failure's `shrunk` and rewrites its message, unless no smaller case fails so. A mismatch's message
 * also gets what only further calls can tell, such as the inputs behind the element. It uses the arena
 * and the variant run's worker, so nothing of the variant run's own case run may still be prepared. */
void kb_shrink(const kb_case_run *case_run, kb_variant_run *run);

#endif
