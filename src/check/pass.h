/* One way of calling a variant, and the judging of what it did. */
#ifndef KB_CHECK_PASS_H
#define KB_CHECK_PASS_H

#include "check/dump.h"

typedef struct kb_checker kb_checker;

typedef struct kb_pass {
    kb_check check;
    kb_position position;
    /* Prepares an entry and calls it. NULL makes one judged call. */
    void (*drive)(kb_checker *self, kb_entry *entry);
    void *context;
} kb_pass;

struct kb_checker {
    kb_trial *trial;
    kb_dumper dumper;
    const kb_pass *pass;
    bool solved;   /* the dataset's reference is that of its inputs */
    bool stand_in; /* those are generated, though the case has its own */
};

/* For each entry that stands: places the tensors, drives it and releases it. */
void kb_run_pass(kb_checker *self, const kb_pass *how);
kb_placement kb_pass_placement(const kb_pass *how, const kb_offer *offer);
void kb_solve(kb_checker *self);

/* Starts the request for a call. Both of the next two send it, and return how many calls were made. */
cJSON *kb_call_request(const kb_checker *self, const kb_entry *entry);
int64_t kb_call_unjudged(const kb_checker *self, kb_entry *entry, cJSON *request);
int64_t kb_call_and_judge(kb_checker *self, kb_entry *entry, cJSON *request);

/* Puts `circumstance` before the entry's message and `sort` after its signature, if it has failed. Either may
 * be NULL. */
void kb_qualify_failure(kb_entry *entry, const char *circumstance, const char *sort);
/* Adds to the end of that message. */
void kb_extend_failure(kb_entry *entry, const char *remark);

static inline bool kb_is_skipped(const kb_trial *trial, kb_check check) {
    return trial->settings->skipped[check];
}

#endif
