/* Pages about reports and comparisons, and their parts. A section writes nothing if it has nothing to say. */
#ifndef KB_FORMAT_SECTIONS_H
#define KB_FORMAT_SECTIONS_H

#include "format/page.h"
#include "model/comparison.h"
#include "model/coverage.h"

/* A row per result. */
void kb_section_results(kb_page *page, const kb_report *report);
/* A row per family and variant, in place of a sweep's results. */
void kb_section_sweep(kb_page *page, const kb_report *report);
/* Per spec, each variant's weighted time. */
void kb_section_totals(kb_page *page, const kb_report *report);
/* Allowances, warnings, errors and variants that were given up, each once. */
void kb_section_remarks(kb_page *page, const kb_report *report);
void kb_section_failures(kb_page *page, const kb_report *report);

/* Which shards it holds, and why it is incomplete. */
void kb_section_coverage(kb_page *page, kb_coverage coverage);
void kb_section_machines(kb_page *page, const kb_report *reports, size_t report_count);

/* The lines under a list item that say what failed and how to see it again. */
void kb_page_failure(kb_page *page, const kb_failure *failure);

/* Both are allocated, or NULL if there is nothing to say. */
char *kb_change_interval(const kb_change *change);
char *kb_change_remark(const kb_change *change);

/* Such as "Failed" and "1 slower, 28 same". The detail is allocated. */
typedef struct kb_outcome {
    kb_tone tone;
    const char *headline;
    char *detail;
} kb_outcome;

kb_outcome kb_comparison_outcome(const kb_comparison *comparison);

void kb_page_report(kb_page *page, const kb_report *report);
void kb_page_comparison(kb_page *page, const kb_comparison *comparison);

#endif
