/* The variant that speed-ups are relative to. */
#ifndef KB_RUN_BASELINE_H
#define KB_RUN_BASELINE_H

#include "run/plan.h"
#include "run/selection.h"

/* --baseline, or else `scalar`. A plugin's family that runs none of that name has its plainest variant. */
const char *kb_baseline_for(const kb_plan *plan, const kb_selection *selection, const kb_family *family);

/* Corrects a report's options: "baseline" if all cases have the same, or else "baselines" by family. */
void kb_baselines_record(const kb_plan *plan, const kb_selection *selection, const kb_cases *cases,
                         cJSON *options);

#endif
