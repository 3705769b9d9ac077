/* The folder of recorded runs: `gate` adds a file to it, and `history` reads them all. */
#ifndef KB_CI_RECORD_H
#define KB_CI_RECORD_H

#include "ci/project.h"

/* Saves a finished race, with one against the anchor if that is due. */
bool kb_record(kb_project *project, const kb_race *race, kb_error *error);

/* The folders are the plan's `specs`. */
kb_exit kb_history(kb_plan *plan, const kb_ci_options *options, kb_error *error);

#endif
