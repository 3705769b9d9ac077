/* Joins the shards of each run into one report or comparison. */
#ifndef KB_ANALYSIS_JOIN_H
#define KB_ANALYSIS_JOIN_H

#include "analysis/stored_shard.h"
#include "model/stored.h"

typedef struct kb_joining {
    bool allowed[KB_ASPECT_COUNT]; /* in what shards may differ, and still be joined */
    kb_strings notes;              /* what is missing, was given twice or was kept apart */
    char *idle; /* a --lib or --variant that ran no case in any shard of a run, in words; or NULL */
} kb_joining;

/* Each run takes the place of its first shard. Documents that are whole stay as they are. */
void kb_join(kb_stored *stored, kb_joining *joining);
void kb_joining_free(kb_joining *joining);

/* Moves what the pieces of one run hold into the first of them, and leaves the others to be freed. They are
 * sorted by their lowest shard, and among equals as they were given. */
void kb_merge_shards(const kb_stored_shard *pieces, size_t count, kb_joining *joining);
/* The part of that which moves results or verdicts, and a comparison's remarks. */
void kb_merge_cases(const kb_stored_shard *pieces, size_t count);

#endif
