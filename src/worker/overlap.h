/* Two callers at once. A timer stops the first in the middle of a call, and a second thread makes a whole
 * call meanwhile. So the overlap doesn't depend on a free CPU, or on the scheduler. */
#ifndef KB_WORKER_OVERLAP_H
#define KB_WORKER_OVERLAP_H

#include "worker/slot.h"

/* Calls `slot` until `overlaps` of its calls have been stopped for one of `other`, `seconds` have passed, or
 * its outputs differ from those of an undisturbed call. They are left as the last call wrote them. */
kb_answer kb_call_overlapped(const kb_slot *slot, const kb_slot *other, int64_t overlaps, double seconds,
                             kb_error *error);

#endif
