/* One validated problem: a family and a value for each of its fields. */
#ifndef KB_SPEC_CASE_H
#define KB_SPEC_CASE_H

#include <cjson/cJSON.h>

#include "base/error.h"
#include "kbench/family.h"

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
} kb_cases;

/* A field's default, given the fields before it. False for a required field. */
bool kb_field_default(const kb_field *field, const kb_value *values, kb_value *value);
/* Reads a value in any accepted spelling, and checks its range. */
bool kb_field_parse(const kb_field *field, const char *text, kb_value *value, kb_error *error);

/* The family's own rules, and that no tensor's size overflows. Files are not opened. */
bool kb_case_validate(const kb_case *problem, kb_error *error);
/* Reads exactly one inline case, such as an id. A file is opened only to infer a field that is left out. */
bool kb_case_parse(const char *text, kb_case *problem, kb_error *error);

/* The canonical inline form, allocated: fixed field order, defaults left out. */
char *kb_case_id(const kb_case *problem);
/* Every field as a JSON object, defaults, threads and cache included. */
cJSON *kb_case_params(const kb_case *problem);
bool kb_case_has_files(const kb_case *problem);

kb_case kb_case_copy(const kb_case *problem);
void kb_case_free(kb_case *problem);
void kb_cases_free(kb_cases *cases);

#endif
