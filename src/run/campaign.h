/* Takes every case through its checks and its race, and collects the report. */
#ifndef KB_RUN_CAMPAIGN_H
#define KB_RUN_CAMPAIGN_H

#include "run/lineup.h"
#include "run/plan.h"

/* All of `run` and `check` after their options. */
kb_exit kb_campaign(kb_plan *plan, kb_error *error);

/* For when a trial's calls are over: records each entry, shrinks the first failure of each sort, and gives
 * every failure its reproducer. */
void kb_conclude_trial(const kb_plan *plan, kb_lineup *lineup, kb_trial *trial);

#endif
