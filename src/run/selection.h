/* Which variants take part in a run, and how each has fared so far. */
#ifndef KB_RUN_SELECTION_H
#define KB_RUN_SELECTION_H

#include "check/case_run.h"
#include "run/plan.h"

typedef struct kb_selected {
    const kb_variant_info *variant;
    bool always; /* otherwise it runs only where it is the best */
    bool ran;
    char *skip_reason; /* its latest */
    int strikes;
    bool wrong; /* on ordinary values */
    /* Those that it has been called on, as kb_huge_tensors gives them; at the long level, by element size. */
    uint32_t huge_tensors[1 + 2 * sizeof(double)];
    kb_strings signatures; /* of its failures */
} kb_selected;

typedef struct kb_selection {
    const kb_strings *patterns; /* --variant; none means all */
    bool only_recent;           /* without patterns, the ISAs before AVX2 run only where they are the best */
    bool gives_up;              /* on a variant that keeps hanging or crashing */
    kb_selected *members;
    size_t count;
} kb_selection;

/* Adds the provider's usable variants that the patterns choose. */
void kb_selection_add(kb_selection *selection, const kb_provider *provider);
/* Tells the user of a library's variants that were chosen, but can't run here. */
void kb_selection_note_left_out(const kb_selection *selection, const kb_provider *provider);
/* Takes note of what ran in a selection of the same members. */
void kb_selection_absorb(kb_selection *selection, const kb_selection *other);
void kb_selection_free(kb_selection *selection);

/* Before a run: every pattern has chosen something. */
bool kb_selection_validate_patterns(const kb_selection *selection, const kb_pool *pool, kb_error *error);
/* So has every library, and no two variants share a name. */
bool kb_selection_validate_libraries(const kb_selection *selection, const kb_pool *pool, kb_error *error);
/* And each takes some case, so that no run is made in vain. If not, only the members that declined
 * are left, for a report of their reasons. */
bool kb_selection_try(kb_selection *selection, kb_pool *pool, const kb_plan *plan, const kb_cases *cases,
                      kb_error *error);
/* After a run: every pattern and library has run a case, and something has. A shard always passes, since
 * another may have those cases. */
bool kb_selection_audit(const kb_selection *selection, const kb_shard *shard, kb_error *error);
/* A report's "shard", with what the audit of the whole run will need; or NULL without --shard. */
cJSON *kb_selection_shard_json(const kb_selection *selection, const kb_shard *shard);

/* Gives the case run a variant run for each member that it concerns. */
void kb_selection_enter(const kb_selection *selection, kb_case_run *case_run);
/* For when a case run's calls are over: records each variant run, shrinks the first failure of each sort, and
 * gives every failure its reproducer. */
void kb_conclude_case(const kb_plan *plan, kb_selection *selection, kb_case_run *case_run);

#endif
