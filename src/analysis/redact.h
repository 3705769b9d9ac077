/* Reports are made to be posted, so their paths are rewritten on the way out, as base/files.h does it.
 * Commands are short from the start, and users' names stay as they are. */
#ifndef KB_ANALYSIS_REDACT_H
#define KB_ANALYSIS_REDACT_H

#include "model/stored.h"

/* Gives `write` a copy of the documents with their paths hidden. Stored ones go as they are, since their
 * paths mean nothing here. */
void kb_write_redacted(void (*write)(FILE *, const kb_documents *), FILE *out, const kb_documents *documents);

/* Whether two reports' options had the same `name` before its paths were rewritten, which depends on the
 * working folder and home. Their "keys", the hashes that tell this, count as alike. */
bool kb_given_alike(const cJSON *first, const cJSON *second, const char *name);

/* Hides the paths in the strings and keys of a tree, in place. */
void kb_redact_tree(cJSON *tree);

#endif
