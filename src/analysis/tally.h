/* Sums results up: their counts, their total times, and the exit code that they earn, live or stored. */
#ifndef KB_ANALYSIS_TALLY_H
#define KB_ANALYSIS_TALLY_H

#include "base/groups.h"
#include "model/stored.h"

typedef struct kb_tally {
    size_t statuses[KB_STATUS_COUNT];
    size_t cases, timed, warned;
    double worst_bound, worst_error; /* among passing results; NAN if none has one */
} kb_tally;

kb_tally kb_tally_report(const kb_report *report);
/* The members are results, in case order. */
kb_tally kb_tally_group(const kb_group *results);

typedef struct kb_total {
    const char *variant; /* borrowed; "best" for the mix of each case's highest ISA */
    kb_tally tally;
    double time_ns, speedup; /* NAN unless it passed and was timed on every case */
    char *note;              /* or NULL */
} kb_total;

typedef struct kb_spec_totals {
    char *title; /* "bert: 19 cases, weighted by count" */
    kb_total *rows;
    size_t row_count;
} kb_spec_totals;

typedef struct kb_totals {
    kb_spec_totals *specs;
    size_t count;
} kb_totals;

/* Per spec, each variant's time weighted by count. */
kb_totals kb_totals_of(const kb_report *report);
void kb_totals_free(kb_totals *totals);

kb_exit kb_result_exit(const kb_result *result, bool strict);
/* Why the run that made it exits 2, or NULL. */
const char *kb_report_usage_error(const kb_report *report);
/* The worst that the commands which made them would give, had they not been sharded; 3 for one that is
 * incomplete. Where the documents alone don't explain it, `why` gets a message, and otherwise "". */
kb_exit kb_documents_exit(const kb_documents *documents, kb_error *why);

#endif
