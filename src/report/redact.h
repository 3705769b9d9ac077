/* Reports are made to be posted, so their paths are rewritten on the way out, as base/paths.h does it.
 * Commands are short from the start, and users' names stay as they are. */
#ifndef KB_REPORT_REDACT_H
#define KB_REPORT_REDACT_H

#include "report/formats.h"

/* Gives `write` a copy of the documents with their paths hidden. Stored ones go as they are, since their
 * paths mean nothing here. */
void kb_write_redacted(void (*write)(FILE *, const kb_documents *), FILE *out, const kb_documents *documents);

/* The same for the strings and keys of a tree, in place. */
void kb_redact_tree(cJSON *tree);

#endif
