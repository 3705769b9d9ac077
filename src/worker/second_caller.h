/* Calls that are repeated inside a worker: from a copy of the outputs, and beside a second caller. */
#ifndef KB_WORKER_SECOND_CALLER_H
#define KB_WORKER_SECOND_CALLER_H

#include <time.h>

#include "base/error.h"
#include "worker/slot.h"

typedef struct kb_snapshot {
    const kb_slot *slot;
    char *packed[KB_MAX_TENSORS];
} kb_snapshot;

kb_snapshot kb_snapshot_take(const kb_slot *slot);
void kb_snapshot_restore(const kb_snapshot *snapshot);
/* Whether the tensors hold the same bits now. */
bool kb_snapshot_matches(const kb_snapshot *snapshot);
void kb_snapshot_free(kb_snapshot *snapshot);

/* The second caller's thread. It makes all of its slot's calls, since `prepare` may size a thread-local
 * workspace. */

bool kb_second_thread_start(kb_error *error);
void kb_second_thread_end(void);

/* These take no lock, so a signal handler may call them wherever it has stopped the first thread. */
void kb_second_thread_give(void (*task)(void *), void *argument);
/* Whether the task ended by that time of CLOCK_REALTIME. NULL waits for as long as it takes. */
bool kb_second_thread_wait(const struct timespec *until);

/* Two callers at once. A timer stops the first in the middle of a call, and a second thread makes a whole
 * call meanwhile. So the overlap doesn't depend on a free CPU, or on the scheduler. */

/* Calls `slot` until `overlaps` of its calls have been stopped for one of `other`, `seconds` have passed, or
 * its outputs differ from those of an undisturbed call. They are left as the last call wrote them. */
kb_answer kb_call_overlapped(const kb_slot *slot, const kb_slot *other, int64_t overlaps, double seconds,
                             kb_error *error);

#endif
