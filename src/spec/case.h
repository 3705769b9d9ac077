/* One validated problem: a family and a value for each of its fields. */
#ifndef KB_SPEC_CASE_H
#define KB_SPEC_CASE_H

#include <cjson/cJSON.h>

#include "family/field.h"
#include "family/registry.h"

enum {
    KB_THREADS_ALL = 0,
    KB_MAX_THREADS = 1024,
};

typedef struct kb_case {
    const kb_family *family;
    kb_value values[KB_MAX_FIELDS]; /* every field, with defaults worked out */
    int threads;                    /* or KB_THREADS_ALL */
    bool cold;
    bool once;    /* a sweep's very long case, which gets one call */
    double count; /* weight in the spec's total time */
    char *name;   /* or NULL */
    char *spec;   /* name of the spec that it came from, or NULL for an inline case */
    /* Paths of .npy files, from the working directory, indexed like the family's tensors; or NULL. */
    char *inputs[KB_MAX_TENSORS];
    char *expect[KB_MAX_TENSORS];
} kb_case;

typedef struct kb_cases {
    kb_case *items; /* grown with KB_APPEND */
    size_t count;
    cJSON *models;       /* each spec's `model`, with that `spec`'s name; or NULL */
    bool imported_model; /* one of them came from a model's own file */
    kb_strings left_out; /* "SPEC: WHAT", for each spec that has a `left_out` */
} kb_cases;

/* The family's own rules, and that no tensor's size overflows. Files are not opened. */
bool kb_case_validate(const kb_case *problem, kb_error *error);
/* Reads exactly one inline case, such as an id. A file is opened only to infer a field that is left out. */
bool kb_case_parse(const char *text, kb_case *problem, kb_error *error);
/* In place. A % without two hexadecimal digits stands for itself. */
bool kb_inline_unescape(char *text, kb_error *error);
/* Appends the part of an edge sweep that a family lists or draws itself. */
bool kb_add_own_cases(const kb_family *family, kb_level level, uint64_t seed, kb_cases *cases,
                      kb_error *error);

/* The canonical inline form, allocated: fixed field order, defaults left out. */
char *kb_case_id(const kb_case *problem);
/* Every field as a JSON object, defaults, threads and cache included. */
cJSON *kb_case_params(const kb_case *problem);
bool kb_case_has_files(const kb_case *problem);

kb_case kb_case_copy(const kb_case *problem);
void kb_case_free(kb_case *problem);
void kb_cases_free(kb_cases *cases);
/* Does nothing if `what` is empty. */
void kb_cases_leave_out(kb_cases *cases, const char *spec, const char *what);

/* Drops each case whose id and name match none of the globs. No globs keep all; keeping none is an error. */
bool kb_cases_keep_matching(kb_cases *cases, const kb_strings *globs, kb_error *error);

/* A case's id holds its paths as they were given. Reports are posted, so they show it shortened, which
 * depends on the working folder and home. Cases are therefore paired by a key, made from the whole id. */
typedef struct kb_id_key {
    char text[17];
} kb_id_key;

kb_id_key kb_id_key_of(const char *id);
/* Whether `key` was made from a longer id. An empty key was made from none. */
bool kb_id_is_shortened(const char *id, const kb_id_key *key);
/* Allocated. It names the same case, from the working folder. */
char *kb_id_shortened(const char *id);

#endif
