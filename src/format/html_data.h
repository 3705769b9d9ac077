/* What the HTML report's script reads:
 *
 *   "documents": as --format json writes them, but slimmer. Only a case's first result names the case, and
 *                a time keeps its samples only if they are too few for a 95% interval.
 *   "reports":   for each report, its "summary" (summary.h), "totals" (totals.h) and "coverage" (coverage.h)
 *   "gates":     for each comparison, "passed", "outcome", "detail", "noise", "coverage", the text to
 *                "accept", and for each of its "changes", whether it "fails" and its "remark"
 *   "machines":  side by side (machines.h), if they can be */
#ifndef KB_FORMAT_HTML_DATA_H
#define KB_FORMAT_HTML_DATA_H

#include "format/formats.h"

void kb_write_html_data(FILE *out, const kb_documents *documents);

#endif
