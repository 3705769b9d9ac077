/* A case as it was written, before copies and defaults are worked out. */
#ifndef KB_SPEC_RAW_CASE_H
#define KB_SPEC_RAW_CASE_H

#include "spec/keys.h"

/* One entry of `inputs` or `expect`. */
typedef struct kb_raw_case_file {
    int key; /* KB_KEY_INPUTS or KB_KEY_EXPECT */
    char *tensor;
    char *path;
} kb_raw_case_file;

typedef struct kb_raw_case {
    const kb_family *family;
    kb_choice choices[KB_VALUE_KEYS];
    char *name;
    kb_raw_case_file files[2 * KB_MAX_TENSORS];
    int file_count;
} kb_raw_case;

typedef enum kb_outcome {
    KB_OUTCOME_CASE,
    KB_OUTCOME_SENSELESS, /* these values don't go together; a sweep drops them */
    KB_OUTCOME_BROKEN,    /* a field is missing, its file is unreadable, or copies form a cycle */
} kb_outcome;

/* Copies a name without its padding, as valid UTF-8. An empty one gives NULL. */
bool kb_name_parse(const char *text, char **name, kb_error *error);

bool kb_raw_case_add_file(kb_raw_case *raw_case, int key, const char *tensor, const char *path,
                          kb_error *error);

/* Sets `problem` for KB_OUTCOME_CASE, and `error` otherwise. */
kb_outcome kb_raw_case_finish(const kb_raw_case *raw_case, kb_case *problem, kb_error *error);

void kb_raw_case_free(kb_raw_case *raw_case);

#endif
