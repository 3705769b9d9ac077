/* The arithmetic of a summary whose rows and columns are known. */
#ifndef KB_ANALYSIS_SUMMARY_FIGURES_H
#define KB_ANALYSIS_SUMMARY_FIGURES_H

#include "analysis/summary.h"

void kb_summary_fill_cells(kb_summary *summary);
void kb_summary_find_losses(kb_summary *summary);

#endif
