/* --shard I/N: splits a run's cases so that each of N processes, on any machines, takes its own. */
#ifndef KB_RUN_SHARD_H
#define KB_RUN_SHARD_H

#include "spec/case.h"

typedef struct kb_shard {
    size_t index, count;  /* from 1; both are 0 without --shard */
    size_t all_cases;     /* of the whole run */
    uint64_t fingerprint; /* of those cases, and of the shard that each went to */
    size_t *places;       /* where each kept case stands among them */
} kb_shard;

bool kb_shard_parse(const char *text, kb_shard *shard, kb_error *error);
/* Keeps the shard's cases, which may be none, in their order. The split depends on the cases and N alone. */
void kb_shard_keep(kb_shard *shard, kb_cases *cases);
/* A kept case's index in the whole run. */
size_t kb_shard_place(const kb_shard *shard, size_t kept);
/* How many shards of the run have a case; 1 without --shard. */
size_t kb_shards_in_use(const kb_shard *shard);
/* A report's "shard", or NULL without --shard. */
cJSON *kb_shard_json(const kb_shard *shard);
void kb_shard_free(kb_shard *shard);

/* A rough guess at the seconds that checking a case takes. */
double kb_check_cost(const kb_case *problem);

#endif
