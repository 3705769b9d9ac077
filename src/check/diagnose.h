/* Turns a crash or a trampled gap into a kind of failure and a message. */
#ifndef KB_CHECK_DIAGNOSE_H
#define KB_CHECK_DIAGNOSE_H

#include "model/result.h"
#include "supervisor/process.h"
#include "tensor/placement.h"

/* What went wrong, before it is put down to a check. The strings are owned. */
typedef struct kb_finding {
    kb_failure_kind kind;
    char *message;
    char *symptom;         /* the same for findings that look like one bug */
    char *where;           /* for a mismatch: where the wrong elements lie */
    int64_t overread_unit; /* for a read past the end of a tensor: the size of its elements */
} kb_finding;

/* For FAILED, DIED and TIMED_OUT. `function` is the variant's that was running. */
kb_finding kb_diagnose_reply(const kb_placement *placement, const kb_reply *reply, const char *function);
kb_finding kb_diagnose_damage(const kb_placement *placement, int tensor, kb_damage damage);
/* A variant's own words, whose symptom is what comes before a colon. */
kb_finding kb_diagnose_words(kb_failure_kind kind, const char *message);
/* The "kind" that a worker names in `object`, or `fallback`. */
kb_failure_kind kb_diagnose_kind(const cJSON *object, kb_failure_kind fallback);

#endif
