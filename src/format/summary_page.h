/* A report's summary, and its noise, for a terminal or Markdown. */
#ifndef KB_FORMAT_SUMMARY_PAGE_H
#define KB_FORMAT_SUMMARY_PAGE_H

#include "analysis/summary.h"
#include "format/page.h"

void kb_section_summary(kb_page *page, const kb_report *report);
/* Its table and legend. */
void kb_page_summary_grid(kb_page *page, const kb_summary *summary);
/* "LEAD: SENTENCE" for each source in machine.noise. */
void kb_page_noise(kb_page *page, const char *lead, const cJSON *machine);

#endif
