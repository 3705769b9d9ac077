/* The search of `kbench bisect`. Changes are lists of a stored comparison's entries. */
#ifndef KB_CI_SEARCH_H
#define KB_CI_SEARCH_H

#include "ci/project.h"

typedef struct kb_search {
    kb_project project;
    cJSON *culprits, *slopes, *suspects, *skipped; /* lists of the document, which it appends to */
    size_t races;
    kb_error *error;
    bool failed;
} kb_search;

/* Looks for what made those of the `changes` from `good` to `bad` that are for the worse. False if none is.
 */
bool kb_search_range(kb_search *search, kb_revision *good, kb_revision *bad, const cJSON *changes);
/* A half in which a change was reverted and made again shows nothing, so this searches on from each revert.
 */
void kb_search_after_reverts(kb_search *search, kb_revision *bad);

#endif
