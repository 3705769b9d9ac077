/* Brings plugins' families into the supervisor, before any spec is read. */
#ifndef KB_RUN_IMPORTS_H
#define KB_RUN_IMPORTS_H

#include "base/text.h"

/* Each argument is [LABEL=]PATH, and `worker` is --worker or NULL. A library is loaded here only if it has
 * families, and only after a worker has loaded it and found them sound. */
bool kb_import_families(const kb_strings *arguments, const char *worker, kb_error *error);

#endif
