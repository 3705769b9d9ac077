/* How to define a kernel family, in a plugin or built in: a table of fields and a few functions. For C11 and
 * C++11 or later. docs/families.md has a walk-through.
 *
 * A family describes where its tensors' elements lie, but fills them and computes its reference on dense
 * arrays in logical (NumPy) order. kbench moves elements between the two.
 *
 * Structs only grow at the end, and zero in a later member means "as before", so source keeps working. A
 * plugin records their sizes, and kbench asks for a rebuild if they aren't its own; only kb_family may be
 * shorter. The few that say so never grow, and neither do the limits.
 */
#ifndef KBENCH_FAMILY_H
#define KBENCH_FAMILY_H

#include "../kbench.h"
#include "bounds.h"
#include "dtype.h"
#include "fills.h"
#include "random.h"
#include "roofs.h"
#include "sizes.h"

#ifdef __cplusplus
extern "C" {
#endif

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

/* This struct never grows. */
typedef struct kb_shape {
    int64_t rank; /* at least 1 */
    int64_t lengths[KB_MAX_RANK];
} kb_shape;

/* A field's value. Two are equal if their `whole` is. It never grows. */
typedef union kb_value {
    int64_t whole; /* also 0 or 1, or the index of a word */
    double real;
    uint8_t chain[KB_MAX_CHAIN]; /* each word's index plus 1, then zeros */
    const kb_shape *shape;       /* lives as long as the process */
} kb_value;

/* How the edge sweep varies a field, and how shrinking reduces it. */
typedef enum kb_field_role {
    KB_SETTING, /* takes each word, both booleans, or each of `edge_values` */
    KB_AXIS,    /* a length, swept through tails and block edges */
    KB_STRIDE,  /* a distance between rows, swept from its default upwards */
    KB_FIXED,   /* stays at its default, except in the family's own cases */
} kb_field_role;

/* The files that a case is given as `inputs`. This struct never grows. */
typedef struct kb_input_files kb_input_files;
struct kb_input_files {
    /* The length of one axis of a tensor's file, or -1 if it has no file. Axis -1 is the last. */
    int64_t (*length)(kb_input_files *files, const char *tensor, int axis);
};

typedef struct kb_field {
    const char *name;
    kb_field_type type;
    /* The default as a user would write it, or NULL for a required field. It never changes: ids omit it. */
    const char *fallback;
    /* Computes a default that depends on earlier fields. `fallback` is then only its name ("tight"). */
    kb_value (*derive)(const kb_value *values);
    int64_t min, max;         /* KB_FIELD_INT; in a plugin, a max of 0 is no limit, unless min is negative */
    const char *const *words; /* KB_FIELD_WORD and KB_FIELD_CHAIN; ends with NULL */
    const char *help;

    /* In a plugin, a KB_FIELD_INT with no role, default or edge_values is a KB_AXIS. */
    kb_field_role role;
    const char *edge_values; /* numeric settings: values to try, separated by spaces */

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
    int rank; /* 0 for a single value */
    int64_t shape[KB_MAX_RANK];
    /* In elements, which never overlap. 0 stands for the next axis's stride times its length, or 1. */
    int64_t strides[KB_MAX_RANK];
    bool constant;   /* keeps its values from `prepare` on */
    int timing_sets; /* above 1: timing rotates through this many sets of values */
    /* For an output that has one right value: the reference gives kb_expected's `exact`, and no bound. */
    bool exact;
    /* For a tensor that is overwritten in place: what users call the result. */
    const char *result_name;
    /* Above 0, for a blocked layout: users see this axis and the one before it as one. */
    int inner_block_axis;
    /* Unless both are 0, the standard inputs keep to this range, and include its ends. Floats get NaN if
     * there is no range or an end is infinite, and the extremes of their type only in the second case. */
    double least, most;
} kb_tensor;

typedef enum kb_fill {
    KB_FILL_RANDOM,  /* ordinary values; also what timing uses */
    KB_FILL_EXACT,   /* values whose sums and products need no rounding */
    KB_FILL_SPECIAL, /* NaN, infinities, signed zeros and extremes */
    KB_FILL_GIVEN,   /* a user's values, of which nothing may be assumed; never passed to `fill` */
    KB_FILL_INVALID, /* values that `accepts` and `run` must refuse; never passed to `reference` */
} kb_fill;

typedef struct kb_fill_job kb_fill_job;
struct kb_fill_job {
    const kb_value *values;
    /* To be filled: an array for each tensor that is read. To draw more `timing_sets`, only those that have
     * them are given, and the rest are NULL. */
    void *const *dense;
    kb_random *random;
    kb_fill kind;
    int round;
    /* Does what kbench would without a `fill`, for the family to alter. */
    bool (*standard)(const kb_fill_job *job);
    void *harness; /* kbench's own */
};

/* One output's right values, and how far each element may be from them. An infinite bound allows anything.
 * For f16 and bf16 both are from before the store: whatever a value within the bound rounds to is right.
 * A tensor that is `exact` has only `exact`, and any other only `value` and `bound`: the rest are NULL. */
typedef struct kb_expected {
    double *value;
    double *bound; /* for an integer type, it may be left unset to mean 0 */
    void *exact;   /* in their place, in the tensor's own type. Zeros are all equal, and so are NaNs */
} kb_expected;

typedef struct kb_reference_job {
    const kb_value *values;
    const void *const *dense;    /* for each tensor that is read; otherwise NULL */
    const kb_expected *expected; /* to be set, for each tensor that is written */
    const volatile int *stop;    /* once this is not 0, a reference may return unfinished */
    kb_fill kind;
    uint32_t winograd; /* that allowance of the variant to be judged, which a family may ignore */
} kb_reference_job;

typedef struct kb_work {
    double operations; /* useful arithmetic; a multiply-add is 2 */
    double bytes;      /* the least that one call must read and write */
    /* The rest chooses the limit that a result is held to, and may stay 0. */
    double gathered_from; /* where the reads are drawn at random: the bytes that most of them fall among */
    kb_arithmetic arithmetic;
    float weight; /* above 1, an operation such as exp takes at least so many of the peak's, on average */
} kb_work;

/* No level is ever added, so a table may be indexed by them. */
typedef enum kb_level {
    KB_LEVEL_QUICK, /* for emulators */
    KB_LEVEL_NORMAL,
    KB_LEVEL_LONG,
    KB_LEVEL_COUNT,
} kb_level;

/* Takes the cases that a family adds to its edge sweep. This struct never grows. */
typedef struct kb_case_sink kb_case_sink;
struct kb_case_sink {
    /* Formats one case's inline fields, as "m=%d,threads=2". An invalid case is a bug, and ends the sweep. */
    void (*add)(kb_case_sink *sink, const char *format, ...) __attribute__((format(printf, 2, 3)));
};

/* The problem that variants get from a family that has no `bind`. */
typedef struct kb_arguments {
    kb_value values[KB_MAX_FIELDS]; /* indexed like the fields */
    void *data[KB_MAX_TENSORS];     /* these two like the tensors */
    int64_t strides[KB_MAX_TENSORS][KB_MAX_RANK];
    int32_t threads; /* how many the kernel may use; at least 1 */
    uint32_t reserved;
} kb_arguments;

/* Valid values on which a kernel may be slow, such as those that lead to subnormal numbers. This struct never
 * grows. */
typedef struct kb_value_class {
    const char *tensor; /* a case in which this isn't an input of a real floating type leaves the class out */
    double least, most; /* it is filled from this range; if both are 0, with its type's subnormal numbers */
} kb_value_class;

/* Only name, describe and reference are required. `values` is indexed like `fields`, and every other array
 * like the tensors that `describe` gives. Each function must depend on its arguments alone. */
typedef struct kb_family {
    const char *name;    /* a letter, then letters, digits or _; so are those of fields and tensors */
    const char *summary; /* one line for `kbench list` */
    const kb_field *fields;
    int field_count;

    /* Sets tensors, which arrive zeroed, and returns their number. */
    int (*describe)(const kb_value *values, kb_tensor *tensors);
    void (*reference)(const kb_reference_job *job);
    /* Corrects counts that arrive as one operation for each element of the largest tensor, and the bytes of
     * all. */
    void (*work)(const kb_value *values, kb_work *work);

    /* False, with a reason, for a combination of fields that makes no sense. */
    bool (*validate)(const kb_value *values, char *why, size_t why_size);
    /* False, with a reason, for inputs that make no sense: a user's files, or a KB_FILL_INVALID. */
    bool (*accepts)(const kb_value *values, const void *const *dense, char *why, size_t why_size);
    /* In place of the standard inputs. kbench asks for round 0, 1, ... of each kind until it gets false.
     * Round 0 of KB_FILL_RANDOM must exist, and a kind that the family doesn't know has no rounds. */
    bool (*fill)(const kb_fill_job *job);
    /* Adds cases to the edge sweep. If no field is a KB_AXIS, they are the whole of it. */
    void (*draw_cases)(kb_level level, kb_random *random, kb_case_sink *sink);

    /* Sets the family's own problem struct, which arrives zeroed. `data` may be all NULL. Strides come from
     * `tensors`, never from `values`: the supervisor may be of another build. */
    size_t problem_size;
    void (*bind)(const kb_value *values, const kb_tensor *tensors, void *const *data, int threads,
                 void *problem);
    /* The flags that a variant needs in its `features` to be offered this case. */
    uint64_t (*features)(const kb_value *values);
    /* Each is timed too, and reported if it is slow. The list ends with a NULL `tensor`. */
    const kb_value_class *value_classes;
} kb_family;

typedef struct kb_family_list {
    uint32_t abi_version; /* KB_ABI_VERSION */
    uint32_t list_size, family_size, field_size, tensor_size, expected_size, work_size;
    uint32_t fill_job_size, reference_job_size;
    uint32_t family_count;
    const kb_family *families;
} kb_family_list;

/* What kbench looks up, beside kb_plugin_entry. A library may have either or both. */
__attribute__((visibility("default"))) const kb_family_list *kb_families_entry(void);

/* The members of a kb_family_list up to `family_count`. */
#define KB_FAMILY_SIZES                                                                             \
    KB_ABI_VERSION, sizeof(kb_family_list), sizeof(kb_family), sizeof(kb_field), sizeof(kb_tensor), \
        sizeof(kb_expected), sizeof(kb_work), sizeof(kb_fill_job), sizeof(kb_reference_job)

/* Defines kb_families_entry for an array of kb_family. */
#define KB_FAMILIES(array)                                                                                  \
    const kb_family_list *kb_families_entry(void) {                                                         \
        static const kb_family_list kb_list = {KB_FAMILY_SIZES, sizeof(array) / sizeof((array)[0]), array}; \
        return &kb_list;                                                                                    \
    }

#ifdef __cplusplus
}
#endif

#endif
