/* A copy of the tensors that a variant writes, so that a worker can repeat a call without the supervisor. */
#ifndef KB_WORKER_SNAPSHOT_H
#define KB_WORKER_SNAPSHOT_H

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

#endif
