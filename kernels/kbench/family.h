/* What the harness asks of a kernel family: a table of fields and a few functions.
 *
 * A family describes where its tensors' elements lie, but fills them and computes its reference on dense
 * arrays in logical (NumPy) order. The harness moves elements between the two.
 */
#ifndef KB_FAMILY_H
#define KB_FAMILY_H

#include <stdatomic.h>

#include "../dtype.h"
#include "../kbench.h"
#include "random.h"
#include "roofs.h"

enum {
    KB_MAX_FIELDS = 32,
    KB_MAX_TENSORS = 8,
    KB_MAX_RANK = KB_MAX_AXES,
    KB_MAX_CHAIN = 8,
};

typedef enum kb_field_type {
    KB_FIELD_INT,
    KB_FIELD_REAL, /* finite, and rounded to f32 */
    KB_FIELD_BOOL,
    KB_FIELD_WORD,
    KB_FIELD_CHAIN, /* "none", or up to KB_MAX_CHAIN words joined by + */
    KB_FIELD_SHAPE, /* a length, or up to KB_MAX_RANK lengths joined by x */
} kb_field_type;

typedef struct kb_shape {
    int64_t rank; /* at least 1 */
    int64_t lengths[KB_MAX_RANK];
} kb_shape;

/* A field's value. Two are equal if their `whole` is. */
typedef union kb_value {
    int64_t whole; /* also 0 or 1, or the index of a word */
    double real;
    uint8_t chain[KB_MAX_CHAIN]; /* each word's index plus 1, then zeros */
    const kb_shape *shape;       /* lives as long as the process */
} kb_value;

/* How the edge sweep varies a field, and how shrinking reduces it. */
typedef enum kb_field_role {
    KB_SETTING, /* takes each word, both booleans, or each of `edge_values` */
    KB_AXIS,    /* a length, swept from 0 to `longest_edge` */
    KB_STRIDE,  /* a distance between rows, swept from its default upwards */
    KB_FIXED,   /* stays at its default, except in the family's own cases */
} kb_field_role;

/* The files that a case is given as `inputs`. */
typedef struct kb_input_files kb_input_files;
struct kb_input_files {
    /* The length of one axis of a tensor's file, or -1 if it has no file. */
    int64_t (*length)(kb_input_files *files, const char *tensor, int axis);
};

typedef struct kb_field {
    const char *name;
    kb_field_type type;
    /* The default as a user would write it, or NULL for a required field. It never changes: ids omit it. */
    const char *fallback;
    /* Computes a default that depends on earlier fields. `fallback` is then only its name ("tight"). */
    kb_value (*derive)(const kb_value *values);
    int64_t min, max;         /* KB_FIELD_INT */
    const char *const *words; /* KB_FIELD_WORD and KB_FIELD_CHAIN; ends with NULL */
    const char *help;

    kb_field_role role;
    const char *edge_values; /* numeric settings: values to try, separated by spaces */
    int64_t longest_edge;

    /* KB_FIELD_INT, where it is left out: its value by the files and the earlier fields, or -1 to fall back
     * on the default. The id of a case with files always spells such a field out. */
    int64_t (*infer)(const kb_value *values, kb_input_files *files);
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
    /* For an output that has one right value: the reference gives kb_expected's `exact`, and no bound. */
    bool exact;
    /* For a tensor that is overwritten in place: what users call the result. */
    const char *result_name;
    /* Above 0, for a blocked layout: users see this axis and the one before it as one. */
    int inner_block_axis;
} kb_tensor;

typedef enum kb_fill {
    KB_FILL_RANDOM,  /* ordinary zero-mean values; also what timing uses */
    KB_FILL_EXACT,   /* every partial result is representable, so the bound is 0 */
    KB_FILL_SPECIAL, /* NaN, infinities, signed zeros and extremes */
    KB_FILL_GIVEN,   /* a user's values, of which nothing may be assumed; never passed to `fill` */
    KB_FILL_INVALID, /* values that `run` must refuse with an error; never passed to `reference` */
} kb_fill;

/* One output's right values, and how far each element may be from them. An infinite bound allows anything.
 * For f16 and bf16 both are from before the store: whatever a value within the bound rounds to is right. */
typedef struct kb_expected {
    double *value;
    double *bound;
    void *exact; /* in their place, in the tensor's own type. Zeros are all equal, and so are NaNs */
} kb_expected;

typedef struct kb_work {
    double operations; /* useful arithmetic; a multiply-add is 2 */
    double bytes;      /* the least that one call must read and write */
    /* The rest chooses the limit that a result is held to, and may stay 0. */
    double gathered_from; /* where the reads are drawn at random: the bytes that most of them fall among */
    kb_arithmetic arithmetic;
    uint32_t reserved;
} kb_work;

typedef enum kb_level {
    KB_LEVEL_QUICK, /* for emulators */
    KB_LEVEL_NORMAL,
    KB_LEVEL_LONG,
    KB_LEVEL_COUNT,
} kb_level;

/* Takes the cases that a family adds to its edge sweep. */
typedef struct kb_case_sink kb_case_sink;
struct kb_case_sink {
    /* Formats one case's inline fields, as "m=%d,threads=2". An invalid case is a bug, and ends the sweep. */
    void (*add)(kb_case_sink *sink, const char *format, ...) __attribute__((format(printf, 2, 3)));
};

/* `values` is indexed like `fields`; `tensors`, `dense`, `expected` and `data` like what `describe` gives. */
typedef struct kb_family {
    const char *name;
    const char *summary;
    const kb_field *fields;
    int field_count;
    /* Inline fields of cases that the edge sweep can't derive from the table; ends with NULL. */
    const char *const *edge_cases;
    /* Optional: draws more of them. The table gives cases only if it has a KB_AXIS. */
    void (*draw_cases)(kb_level level, kb_random *random, kb_case_sink *sink);

    /* False, with a reason, for a combination that makes no sense or whose strides overflow. */
    bool (*validate)(const kb_value *values, char *why, size_t why_size);
    /* Returns the number of tensors. */
    int (*describe)(const kb_value *values, kb_tensor *tensors);
    kb_work (*work)(const kb_value *values);

    /* Fills every tensor that is read. The harness asks for round 0, 1, ... of each kind until it gets
     * false; round 0 of KB_FILL_RANDOM always exists. To draw more `timing_sets`, it passes NULL for the
     * tensors that have none. */
    bool (*fill)(const kb_value *values, kb_fill kind, int round, kb_random *random, void *const *dense);
    /* Optional: false, with a reason, if a user's files hold values that make no sense. */
    bool (*accepts)(const kb_value *values, const void *const *dense, char *why, size_t why_size);
    /* Sets `expected` for every tensor that is written. Once *stop is non-zero it should return soon. */
    void (*reference)(const kb_value *values, kb_fill kind, const void *const *dense,
                      const kb_expected *expected, const atomic_int *stop);

    /* Sets the public problem struct, which arrives zeroed. Strides come from `tensors`, never from
     * `values`: the supervisor may be of another build. */
    size_t problem_size;
    void (*bind)(const kb_value *values, const kb_tensor *tensors, void *const *data, int threads,
                 void *problem);
    /* Optional: the KB_FEATURE_ flags that a variant needs for this case. */
    uint64_t (*features)(const kb_value *values);
} kb_family;

#endif
