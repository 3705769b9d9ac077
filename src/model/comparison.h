/* The comparison model: what `ab` and `compare` found. Every pointer is owned, and a number that wasn't
 * measured is NAN. A command fills one in, calls kb_accept_apply, and returns kb_outputs_gate. */
#ifndef KB_MODEL_COMPARISON_H
#define KB_MODEL_COMPARISON_H

#include "base/units.h"
#include "model/result.h"

/* In the order that reports list them. */
typedef enum kb_verdict {
    KB_VERDICT_BROKEN,
    KB_VERDICT_SLOWER,
    KB_VERDICT_MISSING,
    KB_VERDICT_UNSURE,
    KB_VERDICT_FASTER,
    KB_VERDICT_ADDED,
    KB_VERDICT_SAME,
    KB_VERDICT_COUNT,
} kb_verdict;

typedef struct kb_decision {
    kb_verdict verdict; /* slower, faster, same or unsure */
    kb_interval ratio;  /* new time over old; from 0 to infinity with too little data */
    /* Set for a last `unsure`, where they can be told; else NAN and 0. */
    double detectable_ratio; /* a slowdown this large would be called `slower` 19 times in 20 */
    size_t more_pairs;       /* about how many would settle it, if the estimate holds */
} kb_decision;

const char *kb_verdict_name(kb_verdict verdict);

/* One variant on one case, old against new. */
typedef struct kb_change {
    char *case_id;
    kb_id_key case_key;
    char *name;        /* or NULL */
    size_t case_index; /* stored only for shards, which are joined by it */
    char *variant;
    bool of_prepare; /* a second change for the variant and case, present only if `prepare` seems slower */
    kb_verdict verdict;
    kb_interval ratio;     /* new time over old */
    double old_ns, new_ns; /* what the ratio is of: with `of_prepare`, the times of `prepare` */
    double old_prepare_ns, new_prepare_ns;
    double calls;                            /* that were timed on the new side, by `ab` */
    size_t pairs;                            /* of workers; 0 unless made by `ab` */
    double seconds;                          /* that `ab` spent timing it */
    double detectable_ratio, settle_seconds; /* for unsure */
    char *note;                              /* or NULL; such as why a variant is missing */
    kb_failure failure;                      /* for broken; absent while its message is NULL */
    bool old_fails;                          /* for broken: so does the old side */
    char *accepted;                          /* the reason of the --accept entry that allows it, or NULL */
    double max_ratio; /* for an unsure that is not accepted, the most that an entry allows it */
} kb_change;

typedef struct kb_comparison {
    bool complete, strict;
    char *stop_reason, *usage_error; /* as in a report */
    char *date;                      /* on which `ab` began, or NULL */
    double threshold_percent;
    double drift_percent; /* the allowance between stored runs; NAN for `ab` */
    cJSON *machine, *build, *options;
    cJSON *old_side, *new_side; /* "path", "build", "libraries"; a stored report's "machine"; a commit */
    cJSON *shard;               /* as in a report */
    kb_strings errors;          /* results that the machine prevented; with any, a gate can't pass */
    kb_strings warnings;        /* these fail a strict gate */
    kb_strings notes;           /* these never do */
    kb_change *changes;         /* in case order; grown with KB_APPEND */
    size_t change_count;
} kb_comparison;

/* Complete, and with no changes yet. */
kb_comparison kb_comparison_empty(double threshold_percent, bool strict);
/* Copies the strings. Nothing is measured yet. */
kb_change kb_change_new(const char *case_id, const char *name, const char *variant, kb_verdict verdict);
/* Takes over a decision. Set `pairs` and `seconds` first: they give the time that would settle an `unsure`.
 */
void kb_change_decide(kb_change *change, const kb_decision *decision);
/* Makes it `broken`, with a copy of the new side's failure. */
void kb_change_break(kb_change *change, const kb_failure *failure);
void kb_change_free(kb_change *change);
void kb_comparison_free(kb_comparison *comparison);

/* A commit is the members "commit", "date", "subject" and "tags" of an object, with "revision" for what the
 * user called it and "dirty" if the checkout had changes. Its name is "1a2b3c4" or "1a2b3c4+changes", and its
 * title is `1a2b3c4 (origin/main) Unroll the tail`, allocated. */
kb_shown kb_commit_name(const cJSON *commit);
char *kb_commit_title(const cJSON *commit);

/* "prepare", or NULL for a change of the call. */
const char *kb_change_phase(const kb_change *change);
/* "avx2", or "avx2 (prepare)". Allocated. */
char *kb_change_subject(const kb_change *change);

bool kb_change_fails(const kb_change *change, bool strict);
/* What the change alone makes of the gate. An `unsure` whose estimate is a slowdown past the threshold, and
 * past what --accept allows, can't be vouched for: that is KB_EXIT_MACHINE. */
kb_exit kb_change_exit(const kb_change *change, const kb_comparison *comparison);
/* An allocated list: what fails first, then by verdict, then the largest change first. */
const kb_change **kb_changes_ordered(const kb_comparison *comparison);

/* The exit code. Where the changes alone don't explain it, `why` gets a message, and otherwise "". */
kb_exit kb_comparison_exit(const kb_comparison *comparison, kb_error *why);

/* In words, for any format. Both are allocated, or NULL if there is nothing to say. */
char *kb_change_interval(const kb_change *change);
char *kb_change_remark(const kb_change *change);

/* Such as "Failed" and "1 slower, 28 same". The detail is allocated. */
typedef struct kb_gate_outcome {
    bool passed;
    const char *headline;
    char *detail;
} kb_gate_outcome;

kb_gate_outcome kb_comparison_outcome(const kb_comparison *comparison);

#endif
