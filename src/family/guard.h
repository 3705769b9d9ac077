/* A plugin's family runs inside the supervisor. If it crashes, exits, hangs or breaks a rule, no verdict of
 * its can be trusted: it is never called again, and the run ends as if interrupted, with what was finished.
 */
#ifndef KB_FAMILY_GUARD_H
#define KB_FAMILY_GUARD_H

#include <fenv.h>
#include <setjmp.h>

#include "base/error.h"
#include "kbench/family.h"

/* One call into a family, for messages. */
typedef struct kb_site {
    const kb_family *family; /* NULL while a library is being loaded */
    const char *function;    /* "reference"; or then the library */
    const kb_value *values;  /* or NULL */
    const kb_field *field;   /* where only the values before this field are known; or NULL */
    const char *inputs;      /* "special", for a function that is given arrays; or NULL */
    double seconds;          /* allowed, where that is more than any call is */
} kb_site;

typedef struct kb_guard kb_guard;
struct kb_guard {
    sigjmp_buf escape;
    kb_site site;
    bool armed;
    kb_guard *outer;
    int64_t began, deadline; /* in ticks */
    fenv_t modes;
    int output_fd; /* standard output, while standard error stands in for it */
};

/* Until this is called, as in a worker, guards do nothing. From then on only this thread may call a plugin.
 */
void kb_guard_install(void);

/* Runs a statement that calls the site's function. It is cut short or left out if the family fails. */
#define KB_GUARDED(at, ...)                \
    do {                                   \
        kb_guard guard;                    \
        guard.site = (at);                 \
        if (!sigsetjmp(guard.escape, 0)) { \
            if (kb_guard_enter(&guard)) {  \
                __VA_ARGS__;               \
            }                              \
        }                                  \
        kb_guard_leave(&guard);            \
    } while (0)

bool kb_guard_enter(kb_guard *guard);
void kb_guard_leave(kb_guard *guard);

/* For _exit. Returns only if no plugin is the caller. */
void kb_guard_before_exit(int status);

/* Ends the run for what the site's function did: "gives a negative bound". Only the first fault is kept. */
void kb_blame_family(const kb_site *site, const char *format, ...) KB_PRINTF(2);
/* That fault, or NULL. */
const kb_error *kb_family_fault(void);
/* Whether a call was cut short, so that the plugin may still have threads running and locks held. */
bool kb_guard_has_escaped(void);

#endif
