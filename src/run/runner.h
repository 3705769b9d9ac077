/* Takes every case through its checks and its race, and collects the report. */
#ifndef KB_RUN_RUNNER_H
#define KB_RUN_RUNNER_H

#include "run/plan.h"
#include "run/selection.h"

/* All of `run` and `check` after their options. */
kb_exit kb_run_cases(kb_plan *plan, kb_error *error);

/* For when a case run's calls are over: records each variant run, shrinks the first failure of each sort, and
 * gives every failure its reproducer. */
void kb_conclude_case(const kb_plan *plan, kb_selection *selection, kb_case_run *case_run);

#endif
