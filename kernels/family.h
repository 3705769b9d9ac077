/* What the harness asks of a kernel family: a table of fields and a few functions.
 *
 * A family describes where its tensors' elements lie, but fills them and computes its reference on dense
 * arrays in logical (NumPy) order. The harness moves elements between the two.
 */
#ifndef KB_FAMILY_H
#define KB_FAMILY_H

#include <stdatomic.h>

#include "dtype.h"
#include "kbench.h"
#include "random.h"

enum {
    KB_MAX_FIELDS = 32,
    KB_MAX_TENSORS = 8,
    KB_MAX_RANK = 8,
};

typedef enum kb_field_type {
    KB_FIELD_INT,
    KB_FIELD_REAL, /* finite, and rounded to f32 */
    KB_FIELD_BOOL,
    KB_FIELD_WORD,
} kb_field_type;

/* A field's value: `real` for KB_FIELD_REAL, else `whole` (0 or 1, or the index of a word). */
typedef union kb_value {
    int64_t whole;
    double real;
} kb_value;

/* How the edge sweep varies a field, and how shrinking reduces it. */
typedef enum kb_field_role {
    KB_SETTING, /* takes each word, both booleans, or each of `edge_values` */
    KB_AXIS,    /* a length, swept from 0 to `longest_edge` */
    KB_STRIDE,  /* a distance between rows, swept from its default upwards */
} kb_field_role;

typedef struct kb_field {
    const char *name;
    kb_field_type type;
    /* The default as a user would write it, or NULL for a required field. It never changes: ids omit it. */
    const char *fallback;
    /* Computes a default that depends on earlier fields. `fallback` is then only its name ("tight"). */
    kb_value (*derive)(const kb_value *values);
    int64_t min, max;         /* KB_FIELD_INT */
    const char *const *words; /* KB_FIELD_WORD; ends with NULL */
    const char *help;

    kb_field_role role;
    const char *edge_values; /* numeric settings: values to try, separated by spaces */
    int64_t longest_edge;
} kb_field;

typedef enum kb_access {
    KB_READ = 1,
    KB_WRITE = 2,
    KB_READ_WRITE = KB_READ | KB_WRITE,
} kb_access;

typedef struct kb_tensor {
    const char *name;
    kb_dtype type;
    kb_access access;
    int rank;
    int64_t shape[KB_MAX_RANK];
    int64_t strides[KB_MAX_RANK]; /* in elements; positive, and no two elements overlap */
    bool constant;                /* keeps its values from `prepare` on */
    int timing_sets;              /* above 1: timing rotates through this many sets of values */
} kb_tensor;

typedef enum kb_fill {
    KB_FILL_RANDOM,  /* ordinary zero-mean values; also what timing uses */
    KB_FILL_EXACT,   /* every partial result is representable, so the bound is 0 */
    KB_FILL_SPECIAL, /* NaN, infinities, signed zeros and extremes */
    KB_FILL_GIVEN,   /* a user's values, of which nothing may be assumed; never passed to `fill` */
} kb_fill;

/* One output's right values, and how far each element may be from them. An infinite bound allows anything. */
typedef struct kb_expected {
    double *value;
    double *bound;
} kb_expected;

typedef struct kb_work {
    double operations; /* useful arithmetic; a multiply-add is 2 */
    double bytes;      /* the least that one call must read and write */
} kb_work;

/* `values` is indexed like `fields`; `tensors`, `dense`, `expected` and `data` like what `describe` gives. */
typedef struct kb_family {
    const char *name;
    const char *summary;
    const kb_field *fields;
    int field_count;
    /* Inline fields of cases that the edge sweep can't derive from the table; ends with NULL. */
    const char *const *edge_cases;

    /* False, with a reason, for a combination that makes no sense or whose strides overflow. */
    bool (*validate)(const kb_value *values, char *why, size_t why_size);
    /* Returns the number of tensors. */
    int (*describe)(const kb_value *values, kb_tensor *tensors);
    kb_work (*work)(const kb_value *values);

    /* Fills every tensor that is read. The harness asks for round 0, 1, ... of each kind until it gets
     * false; round 0 of KB_FILL_RANDOM always exists. */
    bool (*fill)(const kb_value *values, kb_fill kind, int round, kb_random *random, void *const *dense);
    /* Sets `expected` for every tensor that is written. Once *stop is non-zero it should return soon. */
    void (*reference)(const kb_value *values, kb_fill kind, const void *const *dense,
                      const kb_expected *expected, const atomic_int *stop);

    /* Sets the public problem struct, which arrives zeroed. Strides come from `tensors`, never from
     * `values`: the supervisor may be of another build. */
    size_t problem_size;
    void (*bind)(const kb_value *values, const kb_tensor *tensors, void *const *data, int threads,
                 void *problem);
} kb_family;

#endif
