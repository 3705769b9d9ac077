/* The exit code that results earn, live or stored. */
#ifndef KB_ANALYSIS_OUTCOME_H
#define KB_ANALYSIS_OUTCOME_H

#include "model/stored.h"

kb_exit kb_result_exit(const kb_result *result, bool strict);
/* Why the run that made it exits 2, or NULL. */
const char *kb_report_usage_error(const kb_report *report);
/* The worst that the commands which made them would give, had they not been sharded; 3 for one that is
 * incomplete. Where the documents alone don't explain it, `why` gets a message, and otherwise "". */
kb_exit kb_documents_exit(const kb_documents *documents, kb_error *why);

#endif
