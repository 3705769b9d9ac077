/* What a `run`, `check` or `ab` command line asks for. */
#ifndef KB_RUN_PLAN_H
#define KB_RUN_PLAN_H

#include <cjson/cJSON.h>

#include "base/text.h"
#include "check/edge_cases.h"
#include "check/settings.h"
#include "measure/ab_test.h"
#include "run/destination.h"
#include "run/shard.h"
#include "run/sources.h"
#include "spec/spec.h"
#include "supervisor/pool.h"
#include "target/target.h"

typedef enum kb_mode {
    KB_MODE_RUN = 1,
    KB_MODE_CHECK = 2,
    KB_MODE_AB = 4,
} kb_mode;

/* One side of `ab`. */
typedef struct kb_side {
    kb_strings paths; /* each is raced against the other side's in the same place */
    const char
        *folder; /* that its sources are compiled in, if not the working one; the paths are then absolute */
    const cJSON *commit; /* the members that a comparison's side gets for it, or NULL */
} kb_side;

/* Single strings point into argv, and are NULL when not given. */
typedef struct kb_plan {
    kb_mode mode;
    const char *command;
    kb_strings specs, variants, matches, libraries, isas, accepts, spent;
    kb_sources sources;
    kb_built_list built;
    kb_target target;
    kb_outputs outputs;
    const char *baseline, *worker, *device, *label;
    kb_side sides[KB_SIDES];
    kb_strings notes; /* for the comparison */
    kb_settings settings;
    kb_level level;
    kb_scenario scenario;
    cJSON *models;       /* as in kb_cases */
    kb_strings left_out; /* likewise */
    kb_shard shard;
    double threshold_percent;
    bool strict;
    bool sweeps;      /* some of the cases are an edge sweep's */
    bool only_sweeps; /* every one is */
    bool only_models;
} kb_plan;

void kb_plan_free(kb_plan *plan);

/* Registers the families of each --lib, and of the new side. */
bool kb_plan_import_families(kb_plan *plan, kb_error *error);
/* Does that, and then compiles the source files into `built`. */
bool kb_plan_load(kb_plan *plan, kb_error *error);

/* With the built-in kernels, and then each library. Close it in any case. */
bool kb_plan_open_pool(const kb_plan *plan, kb_pool *pool, kb_error *error);

/* Expands the specs, or the command's own default, and keeps the cases that --match and --shard choose. */
bool kb_plan_cases(kb_plan *plan, kb_cases *cases, kb_error *error);

/* Refuses --tokens and the like without a model, and says what a model's cases leave out. */
bool kb_plan_review_models(const kb_plan *plan, const kb_cases *cases, kb_error *error);

/* A report's "options" and "machine". The ISAs are those that `provider`'s worker found. */
cJSON *kb_plan_options(const kb_plan *plan);
cJSON *kb_plan_machine(const kb_plan *plan, const kb_pool *pool, const kb_provider *provider);

/* A shell command that checks, or with `timed` also times, one variant on one case. Allocated. */
char *kb_plan_reproducer(const kb_plan *plan, const kb_variant_info *variant, const kb_case *problem,
                         const char *case_id, bool timed);

/* These carry a plan out: all of `run` and `check` (runner.c), and of `ab` (ab.c), after their options. */
kb_exit kb_run_cases(kb_plan *plan, kb_error *error);
kb_exit kb_run_ab(kb_plan *plan, kb_error *error);

#endif
