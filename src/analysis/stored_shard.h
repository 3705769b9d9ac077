/* A report or a comparison as one piece of a sharded run, and whether two pieces belong together. */
#ifndef KB_ANALYSIS_STORED_SHARD_H
#define KB_ANALYSIS_STORED_SHARD_H

#include "model/comparison.h"

/* One of the first two is NULL. The others point to its members. */
typedef struct kb_stored_shard {
    kb_report *report;
    kb_comparison *comparison;
    bool *complete;
    char **stop_reason, **usage_error;
    cJSON **shard, *machine, *build, *options;
    cJSON *libraries[2]; /* a report's, or the old and the new side's */
} kb_stored_shard;

kb_stored_shard kb_stored_shard_of_report(kb_report *report);
kb_stored_shard kb_stored_shard_of_comparison(kb_comparison *comparison);

typedef enum kb_aspect {
    KB_ASPECT_RUN, /* the cases, N and the options */
    KB_ASPECT_BUILD,
    KB_ASPECT_MACHINE,
    KB_ASPECT_COUNT,
} kb_aspect;

/* The first difference in that aspect, such as `"seed" is 1 in one and 2 in another`; or NULL. Allocated. */
char *kb_stored_shard_difference(const kb_stored_shard *first, const kb_stored_shard *second,
                                 kb_aspect aspect);

/* Keys of a report's "machine" that must be equal for times to be alike. Ends with NULL. */
extern const char *const kb_machine_traits[];
/* A loaded library is known by its content, since a checkout's path says nothing. */
const char *kb_library_id(const cJSON *library);

#endif
