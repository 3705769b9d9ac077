/* The table and Markdown formats, which are the same pages laid out in two ways. A part writes nothing if it
 * has nothing to say. */
#ifndef KB_FORMAT_TEXT_H
#define KB_FORMAT_TEXT_H

#include "analysis/failures.h"
#include "format/table.h"
#include "model/coverage.h"

void kb_page_report(kb_page *page, const kb_report *report);
void kb_page_comparison(kb_page *page, const kb_comparison *comparison);

void kb_page_tuning(kb_page *page, const cJSON *tuning);
void kb_page_explanation(kb_page *page, const cJSON *explanation);
void kb_page_bisection(kb_page *page, const cJSON *bisection);
void kb_page_history(kb_page *page, const cJSON *history);
/* Why a result of `tune` or `explain` failed or didn't run, and its warnings. */
void kb_page_outcome(kb_page *page, const char *name, const cJSON *result);

void kb_page_results(kb_page *page, const kb_report *report);
void kb_page_sweep(kb_page *page, const kb_report *report);
void kb_page_totals(kb_page *page, const kb_report *report);
void kb_row_set_bound_used(kb_row *row, size_t column, double share, double error, bool failed);
void kb_page_summary(kb_page *page, const kb_report *report);
void kb_page_machines(kb_page *page, const kb_report *reports, size_t report_count);
void kb_page_throughput(kb_page *page, const kb_report *report);
/* The lines under a list item that say what failed and how to see it again. */
void kb_page_failure(kb_page *page, const kb_failure *failure);

/* With --target, a bug is shown once, on the first CPU that has it, with a line that names the others. */
bool kb_bug_recurs(const kb_bugs *bugs, size_t index);
void kb_page_recurrences(kb_page *page, const kb_bugs *bugs, size_t index);
/* The CPUs on which each variant fails and passes. */
void kb_page_target(kb_page *page, const kb_report *report);

/* A line that names a commit, as in model/comparison.h. */
void kb_page_commit(kb_page *page, const char *lead, const cJSON *commit);

/* "GPU", "CPU" or "accelerator". */
const char *kb_device_type_title(const cJSON *device);
/* A line for each of machine.devices. */
void kb_page_devices(kb_page *page, const cJSON *machine);
/* "LEAD: SENTENCE" for each source in machine.noise. */
void kb_page_noise(kb_page *page, const char *lead, const cJSON *machine);
/* The tables of machine.limits, which may be NULL. */
void kb_page_limits(kb_page *page, const cJSON *limits);
/* Which shards a document holds, and why it is incomplete. */
void kb_page_coverage(kb_page *page, kb_coverage coverage);

#endif
