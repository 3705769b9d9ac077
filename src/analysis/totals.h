/* Per spec, each variant's time weighted by count. */
#ifndef KB_ANALYSIS_TOTALS_H
#define KB_ANALYSIS_TOTALS_H

#include "analysis/tally.h"

typedef struct kb_total {
    const char *variant; /* borrowed; "best" for the mix of each case's highest ISA */
    kb_tally tally;
    double time_ns, speedup; /* NAN unless it was timed on every case */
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

kb_totals kb_totals_of(const kb_report *report);
void kb_totals_free(kb_totals *totals);

#endif
