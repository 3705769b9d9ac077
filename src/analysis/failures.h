/* Sorts a report's failures into bugs, and finds what the cases of each have in common. */
#ifndef KB_ANALYSIS_FAILURES_H
#define KB_ANALYSIS_FAILURES_H

#include "base/groups.h"
#include "model/result.h"

/* Failures of one variant that look alike. */
typedef struct kb_bug {
    kb_group results; /* borrowed, in case order */
    char *traits; /* "only when k is odd ...", from the params of its cases and of those that pass; or NULL */
} kb_bug;

typedef struct kb_bugs {
    kb_bug *items;
    size_t count;
} kb_bugs;

/* Those on special values come last, since they often matter least, and can be so many as to hide the rest.
 */
kb_bugs kb_bugs_of(const kb_report *report);
void kb_bugs_free(kb_bugs *bugs);

#endif
