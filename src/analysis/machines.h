/* Machines side by side: for each case id, every machine's fastest passing variant. */
#ifndef KB_ANALYSIS_MACHINES_H
#define KB_ANALYSIS_MACHINES_H

#include "model/result.h"

/* NULL unless two machines timed a case in common. Shards must be joined already. Reports without times are
 * left out, and those of one machine share a column if they share no case. The caller deletes the tree:
 *
 *   "machines": [{
 *       "name",               unique, even where labels are equal
 *       "cpu", "generation", "arch", "cores", "complete",
 *       "timed",              how many cases it has a time for
 *       "wins",               on how many of the common cases it is the fastest
 *       "total_ns",           the sum of count x time over the common cases
 *       "relative"}],         that total over the least one
 *   "cases": [{
 *       "case", "name", "count",
 *       "common",             whether every machine has a time, so that it is in the totals
 *       "cells": [            one per machine, in their order; either
 *           {"variant", "time_ns", "time_low_ns", "time_high_ns",        as kb_time_of gives it
 *            "median_ns", "low_ns", "high_ns", "relative"}               1 for the fastest machine, or
 *           {"absent"}]}],    "not run", "failed", "error", "skipped" or "not timed"
 *   "workloads": [{"name", "winner", "through", "over", "ratio", "low", "high", "standing"}]   of the common
 * cases, the fastest machine, its variant if that is a library's, and its gain over the next, as in
 * workloads.h "common": how many cases are "notes": sentences on what the totals leave out, and on what makes
 * them less than fair
 *
 * A key is left out where there is nothing to say, as are the totals if no case is common. */
cJSON *kb_machines_json(const kb_report *reports, size_t report_count);
/* Adds "workloads" to a tree that has "machines". `fastest` has each common case's result on each of those.
 */
void kb_add_winners(cJSON *model, const kb_result *const *fastest, size_t count);

#endif
