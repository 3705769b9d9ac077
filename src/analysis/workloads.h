/* A report's cases in groups of one family, type and setting, and how two variants compare on them. */
#ifndef KB_ANALYSIS_WORKLOADS_H
#define KB_ANALYSIS_WORKLOADS_H

#include "model/result.h"

/* The adjacent results of one case. */
typedef struct kb_one_case {
    const kb_result *results;
    size_t count;
} kb_one_case;

typedef struct kb_workload {
    char *section;  /* "One thread, data in cache" */
    char *title;    /* "gemm int8" */
    char *name;     /* "gemm int8 from memory", which needs no section */
    double threads; /* INFINITY for "all" */
    bool from_memory;
    kb_one_case *cases;
    size_t case_count;
} kb_workload;

/* Those of a section are adjacent. It borrows from the report. */
typedef struct kb_workloads {
    kb_workload *items;
    size_t count;
} kb_workloads;

kb_workloads kb_workloads_of(const kb_report *report);
void kb_workloads_free(kb_workloads *workloads);
/* A workload's name, by what the case itself says, and so the same on every machine. Allocated. */
char *kb_workload_name(const kb_result *result);

kb_one_case kb_case_from(const kb_report *report, size_t first);
/* NULL if the variant has no result there. */
const kb_result *kb_case_result(kb_one_case one, const char *variant);
/* It passed, and has a time. */
bool kb_result_counts(const kb_result *result);

/* The geometric mean of how many times as fast one variant is as another, or a machine as another. */
typedef struct kb_gain {
    double logarithms, variance;
    size_t count;
} kb_gain;

/* Leaves out a pair in which either is NULL, or doesn't count. */
void kb_gain_add(kb_gain *gain, const kb_result *one, const kb_result *other);
/* With its 95% interval. NAN without a pair. */
kb_interval kb_gain_interval(kb_gain gain);
kb_interval kb_gain_on(const kb_workload *workload, const char *variant, const char *other);

typedef enum kb_standing {
    KB_STANDING_GAIN,
    KB_STANDING_LOSS,
    KB_STANDING_TIE,
    KB_STANDING_UNSURE, /* it looks like one of the first two, but may be a tie */
} kb_standing;

kb_standing kb_standing_of(kb_interval gain);
const char *kb_standing_name(kb_standing standing);

#endif
