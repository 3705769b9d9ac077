/* The two things that `ab` compares: builds of kbench, plugins or CBLAS libraries. Their providers are the
 * pool's, each old one before its counterpart. */
#ifndef KB_RUN_SIDES_H
#define KB_RUN_SIDES_H

#include "model/comparison.h"
#include "run/plan.h"

/* What isn't a file may still be a library: dlopen searches for it, or it is a shipped plugin. */
bool kb_side_is_program(const char *path);
/* Starts an error with the side that it is about, by its commit or its option. */
void kb_side_blame(const kb_plan *plan, int side, kb_error *error);

/* Loads --old and --new, which must be of one kind. Their variants go by the names that they have inside. */
bool kb_sides_load(const kb_plan *plan, kb_pool *pool, kb_error *error);

/* The other side's variant of the same family and name, or NULL. */
const kb_variant_info *kb_counterpart(const kb_variant_info *variant);

/* Records both sides, and warns of code that they share. */
void kb_sides_describe(const kb_plan *plan, kb_pool *pool, kb_comparison *comparison);

#endif
