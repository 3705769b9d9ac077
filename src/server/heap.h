/* Guards and poison for what a kernel allocates. kbench defines malloc and its kin for the whole process, and
 * they go straight on to the C library's unless guarding is on. */
#ifndef KB_SERVER_HEAP_H
#define KB_SERVER_HEAP_H

#include <stdint.h>

#include "base/error.h"

/* While `on`, any thread's new blocks lie between guards, and start out full of `fill`. */
void kb_heap_guard(bool on, uint16_t fill);
/* False, with the place, if the guard of a recent block, or of any that was freed, has been written to. */
bool kb_heap_is_intact(kb_error *error);

#endif
