/* All of `ab` after its options: checks both sides on every case, races them, and gives the verdicts. */
#ifndef KB_RUN_GATE_H
#define KB_RUN_GATE_H

#include "run/plan.h"

kb_exit kb_gate(kb_plan *plan, kb_error *error);

#endif
