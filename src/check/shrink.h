/* Cuts a failure down to a small case that fails in the same way. */
#ifndef KB_CHECK_SHRINK_H
#define KB_CHECK_SHRINK_H

#include "check/trial.h"

/* Sets the failure's `shrunk` and rewrites its message, unless no smaller case fails so. A mismatch's message
 * also gets what only further calls can tell, such as the inputs behind the element. It uses the arena
 * and the entry's worker, so nothing of the entry's own trial may still be prepared. */
void kb_shrink(const kb_trial *trial, kb_entry *entry);

#endif
