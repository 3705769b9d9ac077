/* One case of `ab`: both sides' variants, paired by name, and what becomes of each pair in the comparison. */
#ifndef KB_RUN_AB_CASE_H
#define KB_RUN_AB_CASE_H

#include "measure/ab_test.h"
#include "model/comparison.h"
#include "run/selection.h"
#include "run/sides.h"

typedef struct kb_ab_case {
    kb_case_run case_run;
    kb_fixture fixture;
    kb_ab_test *ab_tests;
    size_t count;
} kb_ab_case;

/* Enters both sides in the open case run, with an A/B test for each name. */
void kb_ab_case_enter(kb_ab_case *self, const kb_selection *selection);
void kb_ab_case_close(kb_ab_case *self);

/* Adds its changes, errors, warnings and notes, as they stand. */
void kb_ab_case_record(const kb_ab_case *self, kb_comparison *comparison);

#endif
