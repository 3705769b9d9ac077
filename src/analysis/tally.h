/* Counts and groupings of results that several formats share. */
#ifndef KB_ANALYSIS_TALLY_H
#define KB_ANALYSIS_TALLY_H

#include "base/groups.h"
#include "model/result.h"

typedef struct kb_tally {
    size_t statuses[KB_STATUS_COUNT];
    size_t cases, timed, warned;
    double worst_bound, worst_error; /* among passing results; NAN if none has one */
} kb_tally;

kb_tally kb_tally_report(const kb_report *report);
/* The members are results, in case order. */
kb_tally kb_tally_group(const kb_group *results);

bool kb_result_timed(const kb_result *result);
/* NAN for a failed result, even in a stored report that gives it one. */
double kb_speedup_of(const kb_result *result);
/* Add sentences on the values that it is slow on; the second also says where it is fast on values it has
 * seen. */
void kb_describe_slow_values(const kb_result *result, kb_strings *sentences);
void kb_describe_speed(const kb_result *result, kb_strings *sentences);
bool kb_results_share_case(const kb_result *first, const kb_result *second);
/* Whether it was skipped because its variant had crashed or hung too often. */
bool kb_result_given_up(const kb_result *result);
bool kb_report_is_sweep(const kb_report *report);

/* "NAME (ID)", or the id alone. Allocated. */
char *kb_case_title(const char *name, const char *id);

#endif
