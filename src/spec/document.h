/* A whole JSON spec, expanded to cases. */
#ifndef KB_SPEC_DOCUMENT_H
#define KB_SPEC_DOCUMENT_H

#include "base/text.h"
#include "spec/case.h"

typedef struct kb_document {
    const char *bytes;
    size_t size;
    const char *origin; /* how messages name it */
    const char *name;   /* unless it gives its own */
    const char *folder; /* what relative paths start from: empty, or ending in a slash */
} kb_document;

/* Appends to `cases`, even if it then fails. Files are not opened. */
bool kb_document_expand(const kb_document *document, kb_cases *cases, kb_strings *notes, kb_error *error);

/* The spec's own `description`, allocated; NULL if it has none or can't be parsed. */
char *kb_document_description(const kb_document *document);

#endif
