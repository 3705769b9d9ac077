/* The document of `kbench history`, which docs/history.md describes. Only ratios from within a race are used,
 * so it doesn't matter how fast each runner was. */
#ifndef KB_ANALYSIS_HISTORY_H
#define KB_ANALYSIS_HISTORY_H

#include "analysis/timeline.h"

/* With a `threshold_percent` above 0, it also judges each drift, and sets `exit`. It adds to `notes`, and has
 * them all. */
cJSON *kb_history_json(const kb_timeline *timeline, double threshold_percent, kb_strings *notes,
                       kb_exit *exit);

#endif
