/* The time left, on standard error: one self-erasing line on a terminal, and a plain one now and then in a
 * log. */
#ifndef KB_RUN_PROGRESS_H
#define KB_RUN_PROGRESS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct kb_progress {
    bool shown; /* on a terminal */
    size_t total_steps, done_steps;
    double total_cost, done_cost; /* in the caller's own estimate of seconds */
    double started, last_drawn;
} kb_progress;

kb_progress kb_progress_start(size_t total_steps, double total_cost);
/* Shows what is about to run. */
void kb_progress_show(kb_progress *progress, const char *label);
void kb_progress_advance(kb_progress *progress, double cost);
void kb_progress_end(kb_progress *progress);

#endif
