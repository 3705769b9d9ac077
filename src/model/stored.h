/* Reports and comparisons as JSON: the one form that is both written and read back. */
#ifndef KB_MODEL_STORED_H
#define KB_MODEL_STORED_H

#include "model/comparison.h"

/* Changes only when a key is dropped or changes its meaning; readers ignore keys that they don't know. */
enum {
    KB_FORMAT_VERSION = 1
};

/* What is rendered together. */
typedef struct kb_documents {
    const kb_report *reports;
    size_t report_count;
    const kb_comparison *comparisons;
    size_t comparison_count;
    const cJSON *tree;  /* in place of those: a whole document of `tune`, `explain`, `bisect` or `history` */
    bool stored;        /* they were read from files, and not made just now */
    bool verbose;       /* a table has every row and column */
    bool only_machines; /* a format that can shows just the machines side by side */
    bool repetitions;   /* a format that can gives a row per sample */
} kb_documents;

/* One document, or else a list of them. */
void kb_write_json(FILE *out, const kb_documents *documents);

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
