/* A case as it was written, before copies and defaults are worked out. */
#ifndef KB_SPEC_DRAFT_H
#define KB_SPEC_DRAFT_H

#include "spec/keys.h"

/* One entry of `inputs` or `expect`. */
typedef struct kb_draft_file {
    int key; /* KB_KEY_INPUTS or KB_KEY_EXPECT */
    char *tensor;
    char *path;
} kb_draft_file;

typedef struct kb_draft {
    const kb_family *family;
    kb_choice choices[KB_VALUE_KEYS];
    char *name;
    kb_draft_file files[2 * KB_MAX_TENSORS];
    int file_count;
} kb_draft;

typedef enum kb_outcome {
    KB_OUTCOME_CASE,
    KB_OUTCOME_SENSELESS, /* these values don't go together; a sweep drops them */
    KB_OUTCOME_BROKEN,    /* a field is missing, its file is unreadable, or copies form a cycle */
} kb_outcome;

/* Copies a name without its padding, as valid UTF-8. An empty one gives NULL. */
bool kb_name_parse(const char *text, char **name, kb_error *error);

bool kb_draft_add_file(kb_draft *draft, int key, const char *tensor, const char *path, kb_error *error);

/* Sets `problem` for KB_OUTCOME_CASE, and `error` otherwise. */
kb_outcome kb_draft_finish(const kb_draft *draft, kb_case *problem, kb_error *error);

void kb_draft_free(kb_draft *draft);

#endif
