/* Joins the shards of each run into one report or comparison. */
#ifndef KB_ANALYSIS_JOIN_H
#define KB_ANALYSIS_JOIN_H

#include "model/stored.h"

typedef enum kb_aspect {
    KB_ASPECT_RUN, /* the cases, N and the options */
    KB_ASPECT_BUILD,
    KB_ASPECT_MACHINE,
    KB_ASPECT_COUNT,
} kb_aspect;

typedef struct kb_joining {
    bool allowed[KB_ASPECT_COUNT]; /* in what shards may differ, and still be joined */
    kb_strings notes;              /* what is missing, was given twice or was kept apart */
    char *idle; /* a --lib or --variant that ran no case in any shard of a run, in words; or NULL */
} kb_joining;

/* Each run takes the place of its first shard. Documents that are whole stay as they are. */
void kb_join(kb_stored *stored, kb_joining *joining);
void kb_joining_free(kb_joining *joining);

/* A report or a comparison, seen as a shard. One of the first two is NULL, and the rest point into the other.
 */
typedef struct kb_stored_shard {
    kb_report *report;
    kb_comparison *comparison;
    bool *complete;
    char **stop_reason, **usage_error;
    cJSON **coverage; /* its "shard": see model/coverage.h */
    cJSON *machine, *build, *options;
    cJSON *libraries[2]; /* a report's, or the old and the new side's */
} kb_stored_shard;

/* The first difference in that aspect, such as `"seed" is 1 in one and 2 in another`; or NULL. Allocated. */
char *kb_shard_difference(const kb_stored_shard *first, const kb_stored_shard *second, kb_aspect aspect);
/* Moves what the shards of one run hold into the first of them, and leaves the others to be freed. They are
 * sorted by their lowest index, and among equals as they were given. */
void kb_merge_shards(const kb_stored_shard *shards, size_t count, kb_joining *joining);

#endif
