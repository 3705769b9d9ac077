/* The floating-point modes of the threads that a kernel leaves behind. */
#ifndef KB_WORKER_THREAD_MODES_H
#define KB_WORKER_THREAD_MODES_H

#include "base/text.h"

/* Gives every other thread the caller's modes, and says in `changed`, unless it is NULL, what was different.
 */
void kb_reset_thread_modes(kb_strings *changed);

#endif
