/* Calls of a device variant, with the transfers that they need. */
#ifndef KB_WORKER_OFFLOAD_H
#define KB_WORKER_OFFLOAD_H

#include "worker/slot.h"

/* Uploads, runs and downloads. */
kb_answer kb_offload_call(kb_slot *slot, cJSON *reply, kb_error *error);
/* A write that it finds out of place goes in the reply's "stray". */
kb_answer kb_offload_download(kb_slot *slot, cJSON *reply, kb_error *error);

/* These return the variant's status. The first brings the device up to date for a timed call: every tensor
 * the first time, and then those that were just refreshed. The second adds the time of `calls` to *ns. */
int kb_offload_refresh(kb_slot *slot);
int kb_offload_time(const kb_slot *slot, int64_t calls, int64_t *ns);

/* Whether `evict` is the way to cold caches. A CPU device's are the host's. */
bool kb_offload_evicts(const kb_slot *slot);

#endif
