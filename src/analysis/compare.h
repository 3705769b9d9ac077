/* Compares two stored reports. */
#ifndef KB_ANALYSIS_COMPARE_H
#define KB_ANALYSIS_COMPARE_H

#include "model/comparison.h"

typedef struct kb_compared_side {
    const char *path;
    const kb_report *report;
} kb_compared_side;

/* Fills in a comparison whose threshold and drift are set. It refuses reports that share no case, and those
 * from different CPUs unless `any_cpu`. */
bool kb_compare_reports(kb_compared_side old_side, kb_compared_side new_side, bool any_cpu,
                        kb_comparison *comparison, kb_error *error);

#endif
