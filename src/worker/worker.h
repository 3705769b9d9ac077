/* The worker process: the only code that calls a variant. */
#ifndef KB_WORKER_WORKER_H
#define KB_WORKER_WORKER_H

#include <stdnoreturn.h>

/* Answers requests until the supervisor hangs up, then ends the process. */
noreturn void kb_worker_main(void);

#endif
