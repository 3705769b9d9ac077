/* The user's repository, as `gate` and `bisect` use it: its commits, built in worktrees, and races between
 * them. The working folder is its top. */
#ifndef KB_CI_PROJECT_H
#define KB_CI_PROJECT_H

#include "model/stored.h"
#include "run/plan.h"

#define KB_SAVED_OPTIONS "kbench-gate.json"
#define KB_USUAL_ACCEPT_FILE "perf-accept.json"

/* What the command line says beyond a plan. Strings are borrowed, and NULL when not given. */
typedef struct kb_ci_options {
    const char *revision; /* or GOOD..BAD */
    const char *trunk;    /* the REV that was saved */
    const char *build, *target, *judge, *accept, *record, *anchor;
    const char *service, *from; /* for --init */
    const char *since, *until;  /* for `history` */
    bool init;
    char **argv; /* from the command's name on */
} kb_ci_options;

typedef struct kb_revision {
    char *id;
    cJSON *about;  /* as in model/comparison.h */
    char *folder;  /* of its worktree; NULL for the checkout, and until it is built */
    char *failure; /* why it can't be raced, or NULL */
    char *log;     /* of a build that failed */
    bool is_checkout, tried, skipped;
} kb_revision;

typedef struct kb_project {
    kb_plan *plan;
    const kb_ci_options *options;
    kb_strings targets; /* what is raced, from the top */
    const char *build;  /* or NULL */
    char *scratch;      /* which has the worktrees */
    kb_revision **revisions;
    size_t revision_count;
    bool inherited; /* from another kbench, which has built the checkout */
} kb_project;

/* Close it in any case. */
bool kb_project_open(kb_project *project, kb_plan *plan, const kb_ci_options *options, kb_error *error);
void kb_project_close(kb_project *project);

/* Tries the cases, accept files and outputs. Without a revision that is `built`, a name that one may bring
 * passes. */
bool kb_project_check(kb_project *project, kb_content content, const kb_revision *built, kb_error *error);
/* If `judge` is another kbench, that takes this process and its command line over. */
bool kb_project_hand_over(kb_project *project, const char *judge, kb_error *error);

/* All three belong to the project. The first fails if there is no such revision. */
kb_revision *kb_project_find(kb_project *project, const char *name, kb_error *error);
kb_revision *kb_project_commit(kb_project *project, const char *id);
kb_revision *kb_project_checkout(kb_project *project, kb_error *error);

/* Builds it once, however often it is asked. */
bool kb_revision_build(kb_project *project, kb_revision *revision, kb_error *error);
/* The same, but a failure also shows the end of the log. */
bool kb_revision_require(kb_project *project, kb_revision *revision, kb_error *error);
/* A path from its top. Allocated. */
char *kb_revision_path(const kb_revision *revision, const char *path);

typedef struct kb_race {
    kb_revision *sides[KB_SIDES];         /* which have been built */
    const kb_strings *matches, *variants; /* in place of the user's, or NULL */
    double seconds;                       /* likewise, or 0 */
    bool shown;                           /* it is the user's gate, and writes the outputs */

    cJSON *comparison; /* as it is stored; NULL if it didn't get that far */
    char *log;         /* its standard error, unless it was shown */
} kb_race;

/* As `ab` would exit. */
kb_exit kb_project_race(kb_project *project, kb_race *race, kb_error *error);
void kb_race_free(kb_race *race);
/* Appends its comparison. */
bool kb_race_read(const kb_race *race, kb_stored *stored);

kb_exit kb_gate(kb_plan *plan, const kb_ci_options *options, kb_error *error);
kb_exit kb_bisect(kb_plan *plan, const kb_ci_options *options, kb_error *error);
bool kb_is_saved_option(const char *name);
/* Writes the options, each name with its list of values, and a workflow that runs the gate with them. */
bool kb_gate_init(kb_plan *plan, const kb_ci_options *options, const cJSON *given, kb_error *error);

#endif
