/* One writer per output format. The caller checks the stream for errors. */
#ifndef KB_FORMAT_FORMATS_H
#define KB_FORMAT_FORMATS_H

#include "model/stored.h"

void kb_write_table(FILE *out, const kb_documents *documents);
void kb_write_markdown(FILE *out, const kb_documents *documents);
void kb_write_html(FILE *out, const kb_documents *documents);
void kb_write_json(FILE *out, const kb_documents *documents);
#define KB_JUNIT_START "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
void kb_write_junit(FILE *out, const kb_documents *documents);
/* Reports or comparisons, not both. */
void kb_write_csv(FILE *out, const kb_documents *documents);
/* Reports only. */
void kb_write_gbench(FILE *out, const kb_documents *documents);

#endif
