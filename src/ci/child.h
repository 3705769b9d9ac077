/* Work in a forked process. A race registers its plugin's families for good, and may crash, so the process
 * that has the worktrees to clean up only waits. */
#ifndef KB_CI_CHILD_H
#define KB_CI_CHILD_H

#include "base/text.h"

/* What becomes of a child when the run is stopped. */
typedef enum kb_stopping {
    KB_STOP_CHILD, /* it gets the signal */
    KB_STOP_GROUP, /* so does all that it started */
    KB_STOP_NEVER,
} kb_stopping;

typedef struct kb_child {
    kb_exit (*task)(void *context, kb_error *error); /* NULL runs `words` */
    void *context;
    const char *const *words;
    const char *folder; /* or NULL */
    kb_stopping stopping;
    bool shown;  /* it writes to our own streams */
    bool merged; /* `output` has its errors too */

    char *output, *errors; /* allocated, and empty if it was shown */
} kb_child;

/* The task's exit code and error, or the program's exit status. */
kb_exit kb_child_run(kb_child *child, kb_error *error);
void kb_child_free(kb_child *child);

/* A file in memory, and the path that opens it. */
int kb_memory_file(void);
char *kb_descriptor_path(int file);
/* Closes it, and returns what it held. */
char *kb_memory_file_take(int file);

/* Fails if the run has been stopped. */
bool kb_still_wanted(kb_error *error);

#endif
