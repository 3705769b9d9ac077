/* Which variants take part in a run, and how each has fared so far. */
#ifndef KB_RUN_LINEUP_H
#define KB_RUN_LINEUP_H

#include "check/trial.h"
#include "run/shard.h"

typedef struct kb_member {
    const kb_offer *offer;
    bool always; /* otherwise it runs only where it is the best */
    bool ran;
    char *skip_reason; /* its latest */
    int strikes;
    kb_strings signatures; /* of its failures */
} kb_member;

typedef struct kb_lineup {
    const kb_strings *patterns;  /* --variant; none means all */
    bool gives_up;               /* on a variant that keeps hanging or crashing */
    const kb_provider *unshrunk; /* whose failures nobody will look into, or NULL */
    kb_member *members;
    size_t count;
} kb_lineup;

/* Adds the provider's usable variants that the patterns choose. */
void kb_lineup_add(kb_lineup *lineup, const kb_provider *provider);
/* Tells the user of a library's variants that were chosen, but can't run here. */
void kb_lineup_note_left_out(const kb_lineup *lineup, const kb_provider *provider);
/* Takes note of what ran in a line-up of the same members. */
void kb_lineup_absorb(kb_lineup *lineup, const kb_lineup *other);
void kb_lineup_free(kb_lineup *lineup);

/* Before a run: every pattern has chosen something. */
bool kb_lineup_validate_patterns(const kb_lineup *lineup, const kb_pool *pool, kb_error *error);
/* So has every library, and no two variants share a name. */
bool kb_lineup_validate_libraries(const kb_lineup *lineup, const kb_pool *pool, kb_error *error);
/* After a run: every pattern and library has run a case, and something has. A shard always passes, since
 * another may have those cases. */
bool kb_lineup_audit(const kb_lineup *lineup, const kb_shard *shard, kb_error *error);
/* A report's "shard", with what the audit of the whole run will need; or NULL without --shard. */
cJSON *kb_lineup_shard_json(const kb_lineup *lineup, const kb_shard *shard);

/* Gives the trial an entry for each member that it concerns. */
void kb_lineup_enter(const kb_lineup *lineup, kb_trial *trial);
/* Takes note of a finished entry, if it is a member's. True for a failure to shrink: the first of its sort.
 */
bool kb_lineup_record(kb_lineup *lineup, const kb_entry *entry);

#endif
