/* Reads reports and comparisons back from JSON. */
#ifndef KB_REPORT_STORED_H
#define KB_REPORT_STORED_H

#include "report/formats.h"

typedef struct kb_stored {
    kb_report *reports;
    size_t report_count;
    kb_comparison *comparisons;
    size_t comparison_count;
} kb_stored;

/* Both append what they read, and `stored` must be freed even if they fail. "-" is standard input. */
bool kb_stored_load(const char *path, kb_stored *stored, kb_error *error);
/* `text` has `size` bytes and then a NUL. */
bool kb_stored_parse(const char *text, size_t size, kb_stored *stored, kb_error *error);

kb_documents kb_stored_documents(const kb_stored *stored);
void kb_stored_free(kb_stored *stored);

#endif
