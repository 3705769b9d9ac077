/* Guards and poison for what a kernel allocates. kbench defines malloc and its kin for the whole process, and
 * they go straight on to the C library's unless guarding is on. */
#ifndef KB_WORKER_HEAP_H
#define KB_WORKER_HEAP_H

#include <stdint.h>

#include "base/error.h"

/* While `on`, any thread's new blocks lie between guards, and start out full of `fill`. */
void kb_heap_guard(bool on, uint16_t fill);
/* Before a `prepare`. Guards hold this pattern from now on, and so do those of the latest earlier blocks. */
void kb_heap_begin(uint16_t guard);
/* While `on`, a guarded block of a gigabyte makes the worker answer `skip` and stop for good. A copy of a
 * huge tensor would take the memory that its filler saves. */
void kb_heap_decline_gigabytes(bool on);
/* False, with the place, if a guard has been written to: of one of those blocks, or of any that was freed. */
bool kb_heap_is_intact(kb_error *error);

#endif
