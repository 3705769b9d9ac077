/* The workers and variants that take cases one after another. Sweeps of several families use several threads.
 */
#ifndef KB_RUN_RUNNER_THREAD_H
#define KB_RUN_RUNNER_THREAD_H

#include "run/plan.h"
#include "run/selection.h"

typedef struct kb_runner_thread {
    kb_pool pool;
    kb_selection selection;
} kb_runner_thread;

/* Loads the built-in kernels and the plan's libraries. Close it in any case, on the same thread. */
bool kb_runner_thread_open(kb_runner_thread *runner_thread, const kb_plan *plan, kb_error *error);
void kb_runner_thread_close(kb_runner_thread *runner_thread);

/* Appends the files that its workers have loaded to a JSON array, unless they are there. */
void kb_runner_thread_add_libraries(kb_runner_thread *runner_thread, cJSON *all);

#endif
