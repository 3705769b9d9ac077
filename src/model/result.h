/* The result model: what `run` and `check` found. Every pointer is owned, and a number that wasn't
 * measured is NAN. */
#ifndef KB_MODEL_RESULT_H
#define KB_MODEL_RESULT_H

#include <cjson/cJSON.h>
#include <stdint.h>

#include "base/stats.h"
#include "base/text.h"
#include "spec/case.h"

typedef enum kb_status {
    KB_STATUS_PASS,
    KB_STATUS_FAIL,
    KB_STATUS_SKIP,
    KB_STATUS_ERROR,
    KB_STATUS_COUNT,
} kb_status;

typedef enum kb_failure_kind {
    KB_FAILURE_MISMATCH,
    KB_FAILURE_OUT_OF_BOUNDS,
    KB_FAILURE_INPUT_MODIFIED,
    KB_FAILURE_STATE,
    KB_FAILURE_CRASH,
    KB_FAILURE_TIMEOUT,
    KB_FAILURE_TOO_FAST,   /* for the work to have been done */
    KB_FAILURE_EXTRA_CPUS, /* it ran on CPUs that the case didn't grant */
    KB_FAILURE_KIND_COUNT,
} kb_failure_kind;

typedef struct kb_failure {
    kb_failure_kind kind;
    char *check;   /* a check's name, "expect" or "timing" */
    char *message; /* of the shrunk case, where there is one */
    char *repro;
    char *shrunk;    /* id of the smaller case that `repro` runs, or NULL */
    char *signature; /* equal for failures of one variant that look like one bug */
} kb_failure;

/* Over the output of the `random` check. */
typedef struct kb_accuracy {
    bool measured;
    double max_abs, max_ulp;
    double bound_used; /* the largest share of an element's bound; over 1 is a mismatch */
    int64_t mismatches;
} kb_accuracy;

/* Times are per call, without the time lost to other programs. Untimed results have no samples. */
typedef struct kb_timing {
    kb_interval mean_ns;                       /* with its 95% interval; read it through kb_time_of */
    double median_ns, low_ns, high_ns, min_ns; /* of the samples; low and high are the median's interval */
    double p99_ns, max_ns;                     /* of single calls */
    double calls;                              /* that were timed */
    double lost;                               /* the share of the wall time that was taken out */
    double seen_ns; /* on values that the variant had seen before, where that is clearly less than the mean */
    kb_interval prepare_ns; /* the median of its `prepare`, if it has one, with its 95% interval */
    double *samples_ns;     /* each slice's mean */
    size_t sample_count;
} kb_timing;

/* A number in kb_timing, as JSON and CSV name it. */
typedef struct kb_timing_field {
    const char *name;
    size_t offset;
    bool of_samples; /* an order statistic of the samples */
    bool finite;     /* a stored report in which it is infinite is refused */
} kb_timing_field;

/* Ends with a NULL name. */
extern const kb_timing_field kb_timing_fields[];
double kb_timing_get(const kb_timing *time, const kb_timing_field *field);
void kb_timing_set(kb_timing *time, const kb_timing_field *field, double value);

/* One of a family's value classes, on which a variant is slow. */
typedef struct kb_slow_values {
    char *values; /* in words: "x in [-20, -14]" */
    double ratio; /* of the time on them to the time on ordinary values */
} kb_slow_values;

typedef enum kb_resource {
    KB_RESOURCE_ARITHMETIC,
    KB_RESOURCE_MEMORY,
    KB_RESOURCE_COUNT,
} kb_resource;

/* What the hardware could do, measured beside the result. */
typedef struct kb_limit {
    double share; /* of_limit: the least possible time over the time taken */
    kb_resource bound_by;
    double gflops, gbps; /* the two roofs */
    char *level;         /* where the tensors fit: "L1", "L2", "L3", "memory" or "device" */
} kb_limit;

typedef struct kb_result {
    char *case_id;
    kb_id_key case_key; /* set when the result is written or read */
    char *name, *spec;  /* or NULL */
    char *family;
    cJSON *params;
    double count;
    size_t case_index; /* equal for the results of one case; a spec may hold one id twice */

    char *variant;
    char *isa;            /* that the variant requires, or NULL */
    char *library;        /* its --lib argument, or NULL for a built-in variant */
    char *device;         /* the name of the one that it computes on, or NULL */
    char *implementation; /* the code that a library chose, in its own words; or NULL */
    kb_strings caps;      /* NAME=VALUE for each variable that kept that library to an ISA */
    kb_status status;
    char *reason; /* for skip and error */
    kb_strings warnings;
    kb_strings allowances; /* what the variant declared, in words */
    kb_failure failure;    /* for fail */
    kb_accuracy accuracy;

    kb_timing time;
    kb_slow_values *slow_values;
    size_t slow_value_count;
    double gflops, gbps;
    double speedup, speedup_low, speedup_high; /* the baseline's time over this one's */
    int *cpus;                                 /* where it was timed */
    size_t cpu_count;
    kb_limit limit;

    cJSON *dump; /* tensor name to path, or NULL */
} kb_result;

typedef struct kb_report {
    bool complete;
    char *stop_reason; /* the fault of a plugin's family that ended the run, or NULL */
    char *usage_error; /* why the command exits 2 though it wrote this, or NULL */
    cJSON *machine, *build, *options;
    cJSON *libraries;   /* array of {"provider", "path", "build_id" or "hash"} */
    cJSON *shard;       /* which part of a run this is, or NULL; see coverage.h */
    kb_result *results; /* in case order; grown with KB_APPEND */
    size_t result_count;
} kb_report;

/* In the reason of a skip, before the fields that the variant would need otherwise. */
#define KB_DECLINED_FOR ", for its "

/* A passing result with nothing measured. */
kb_result kb_result_empty(void);
/* Leaves it with no time, and nothing that follows from one. */
void kb_result_clear_time(kb_result *result);
void kb_failure_free(kb_failure *failure);
void kb_result_free(kb_result *result);
void kb_report_free(kb_report *report);

const char *kb_status_name(kb_status status);
const char *kb_resource_name(kb_resource resource);
const char *kb_failure_kind_name(kb_failure_kind kind);

/* The time that stands for a result: the mean, or the median in a stored report that has no mean. */
kb_interval kb_time_of(const kb_result *result);
bool kb_result_timed(const kb_result *result);
/* NAN for a failed result, even in a stored report that gives it one. */
double kb_speedup_of(const kb_result *result);
/* Add sentences on the values that it is slow on; the second also says where it is fast on values it has
 * seen. */
void kb_describe_slow_values(const kb_result *result, kb_strings *sentences);
void kb_describe_speed(const kb_result *result, kb_strings *sentences);
bool kb_results_share_case(const kb_result *first, const kb_result *second);
/* Whether it was skipped because its variant had crashed or hung too often. */
bool kb_result_given_up(const kb_result *result);
bool kb_report_is_sweep(const kb_report *report);
/* Where a built-in variant's ISA stands in machine.isas, which rise from "scalar"; -1 for any other variant.
 */
int kb_builtin_rank(const kb_report *report, const kb_result *result);

/* "NAME (ID)", or the id alone. Allocated. */
char *kb_case_title(const char *name, const char *id);

/* Keys of a report's "machine" that must be equal for times to be alike. Ends with NULL. */
extern const char *const kb_machine_traits[];
/* A loaded library is known by its content, since a checkout's path says nothing. */
const char *kb_library_id(const cJSON *library);

#endif
