/* The worker's part in the checks: a `call` request, and what is looked at around it. */
#ifndef KB_WORKER_CHECKED_H
#define KB_WORKER_CHECKED_H

#include "base/text.h"
#include "worker/call.h"

/* The floating-point modes of the threads that a kernel leaves behind. */

/* Gives every other thread the caller's modes, and says in `changed`, unless it is NULL, what was different.
 */
void kb_reset_thread_modes(kb_strings *changed);

/* `other` is the slot that the request names as "beside", or NULL. */
kb_answer kb_serve_call(kb_slot *slot, const kb_slot *other, kb_vector_file vectors, const cJSON *request,
                        cJSON *reply, kb_error *error);

#endif
