/* The recorded commits of one branch in order, and the races that join them. It borrows from the comparisons.
 */
#ifndef KB_ANALYSIS_TIMELINE_H
#define KB_ANALYSIS_TIMELINE_H

#include "model/stored.h"

typedef struct kb_recorded_commit {
    const char *id;
    const cJSON *about; /* the latest side that it was */
    size_t rank;        /* in the branch, or else by when it was first seen */
} kb_recorded_commit;

typedef struct kb_recorded_race {
    const kb_comparison *comparison;
    size_t from, to; /* commits */
} kb_recorded_race;

typedef struct kb_timeline {
    kb_recorded_commit *commits;
    size_t count;
    kb_recorded_race *races;
    size_t race_count;
    size_t start; /* the commit that drift is measured from */
    bool misses_start,
        misses_end;        /* the very commit that was asked for, and the branch's last, have no race */
    size_t dirty, foreign; /* races that are left out: of uncommitted changes, and off the branch */
} kb_timeline;

/* `branch` has its commits, oldest first. With none, every commit counts, in the order of their dates. */
kb_timeline kb_timeline_of(const kb_stored *stored, const kb_strings *branch);
void kb_timeline_free(kb_timeline *timeline);

/* At `id`, or the last commit before it in the branch. Without those, `name` is a recorded tag, or starts an
 * id. */
bool kb_timeline_start_at(kb_timeline *timeline, const char *name, const char *id, const kb_strings *branch,
                          kb_error *error);
/* Whether a chain of at most that many races joins two commits. */
bool kb_timeline_links(const kb_timeline *timeline, const char *from, const char *to, size_t most);

#endif
