/* The second caller's thread. It makes all of its slot's calls, since `prepare` may size a thread-local
 * workspace. */
#ifndef KB_WORKER_SECOND_THREAD_H
#define KB_WORKER_SECOND_THREAD_H

#include <time.h>

#include "base/error.h"

bool kb_second_thread_start(kb_error *error);
void kb_second_thread_end(void);

/* These take no lock, so a signal handler may call them wherever it has stopped the first thread. */
void kb_second_thread_give(void (*task)(void *), void *argument);
/* Whether the task ended by that time of CLOCK_REALTIME. NULL waits for as long as it takes. */
bool kb_second_thread_wait(const struct timespec *until);

#endif
