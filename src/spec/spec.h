/* Specs: how they expand to cases, and their schema. */
#ifndef KB_SPEC_SPEC_H
#define KB_SPEC_SPEC_H

#include "spec/case.h"

typedef enum kb_use {
    KB_USE_LIST,  /* every matrix whole */
    KB_USE_TIME,  /* as tiles of one size */
    KB_USE_CHECK, /* with the weights of a GGUF file */
} kb_use;

enum {
    KB_MOST_PHASES = 16
};

/* What is asked of a model. Zeros are its defaults. */
typedef struct kb_scenario {
    int64_t tokens[KB_MOST_PHASES];
    size_t token_count;
    int64_t context;
    const char *weights; /* one of kb_weight_types */
    kb_use use;
} kb_scenario;

/* Ends with NULL. */
extern const char *const kb_weight_types[];

/* Appends the cases of a JSON file, a model, "-" (standard input), a shipped config's name or an inline case.
 * The headers of `inputs` and `expect` files are checked here, so that nothing runs on a bad spec.
 * Remarks that aren't errors, such as combinations dropped from a sweep, are added to `notes`. */
bool kb_spec_load(const char *argument, const kb_scenario *scenario, kb_cases *cases, kb_strings *notes,
                  kb_error *error);

/* The same for a shipped config, whatever files there are. */
bool kb_spec_load_shipped(const char *name, kb_cases *cases, kb_strings *notes, kb_error *error);

/* Sets `json`, allocated, if an inline case has a sweep; and otherwise to NULL. */
bool kb_inline_sweep(const char *text, char **json, kb_error *error);

/* A whole JSON spec. */
typedef struct kb_document {
    const char *bytes;
    size_t size;
    const char *origin;          /* how messages name it */
    const char *name;            /* unless it gives its own */
    const char *folder;          /* what relative paths start from: empty, or ending in a slash */
    const kb_scenario *scenario; /* or NULL */
} kb_document;

/* NULL if none has that name. */
const kb_embedded_file *kb_shipped_config(const char *name);
kb_document kb_shipped_document(const kb_embedded_file *config);

/* Appends to `cases`, even if it then fails. Files are not opened. */
bool kb_document_expand(const kb_document *document, kb_cases *cases, kb_strings *notes, kb_error *error);

/* The spec's own `description`, allocated; NULL if it has none or can't be parsed. */
char *kb_document_description(const kb_document *document);

/* The text of a spec of just these cases, allocated; or NULL. */
char *kb_plain_spec(const kb_cases *cases, kb_error *error);

/* The text of a hand-written JSON Schema (draft 7), by its file's name without .json. */
const char *kb_schema_text(const char *name);
/* For the families that are registered now. */
cJSON *kb_spec_schema(void);

#endif
