/* One case and the variants that run it: the tensors that they share, and the requests that drive them. */
#ifndef KB_CHECK_TRIAL_H
#define KB_CHECK_TRIAL_H

#include "check/dataset.h"
#include "check/diagnose.h"
#include "check/settings.h"
#include "worker/pool.h"

/* What a failure names as its check when it came while the variant was being timed. */
#define KB_TIMING_CHECK "timing"

/* What a device variant gets on top of a timeout, where its driver may start or compile. */
enum {
    KB_DRIVER_SECONDS = 60
};

/* One variant's part in a trial. */
typedef struct kb_entry {
    const kb_offer *offer;
    kb_result result;
    bool timeable;          /* it is right on ordinary inputs */
    bool called;            /* by some check */
    bool overlapped;        /* with a second caller, which had a state of its own */
    bool overdue;           /* it is skipped for timing out on a very long case */
    double prepare_seconds; /* of its latest `prepare`, the request included */
    double call_seconds;    /* of its latest checked call, the request included */
    uint64_t output_hash;   /* of its outputs on ordinary inputs, or 0 */
    int64_t slot;           /* in its worker, or -1 while it isn't prepared */
    char *where;            /* these two as in its failure's kb_finding */
    int64_t overread_unit;
    int64_t placements; /* the bench's, when a device variant last fetched the tensors */
    double prepare_ns;  /* of its latest `prepare` for timing; 0 if it has none */
    double operations;  /* that it declared then, or NAN */
} kb_entry;

typedef struct kb_trial {
    kb_pool *pool;
    const kb_settings *settings;
    const kb_case *problem;
    size_t index; /* among the run's cases */
    char *id;
    char *worker_id; /* without what only the supervisor needs: threads, cache and files */
    int threads;
    double timeout;
    const char *check; /* the name of the one under way, which gets the blame for a failure */

    kb_stage stage;
    kb_dataset data;
    bool inputs_staged; /* the stage holds the dataset's present inputs */
    bool bad_inputs;    /* the case's files can't be used */

    bool checking; /* as opposed to timing */
    /* A sweep affords what is costly, such as two callers at once, only on a sample of its cases. A thorough
     * case gets all of that, and a second for `repeat`. */
    bool sampled, thorough;
    bool retrying;      /* a very long case has timed out before, so this time that is a failure */
    bool second_caller; /* `prepare` is for the second thread */
    bool zeroes_heap;   /* a variant's fresh memory holds zeros, in place of poison */
    bool names_inputs;  /* a mismatch's message says which inputs feed the element, which takes time */

    kb_entry *entries;
    size_t entry_count;
} kb_trial;

/* The trial must not move until it is closed. */
void kb_trial_open(kb_trial *trial, kb_pool *pool, const kb_settings *settings, const kb_case *problem,
                   size_t index);
void kb_trial_close(kb_trial *trial);

/* Adds an entry, which is skipped if the variant doesn't support the case. Earlier entries may move. */
kb_entry *kb_trial_enter(kb_trial *trial, const kb_offer *offer);
/* Adds an entry that is skipped without asking. */
void kb_trial_excuse(kb_trial *trial, const kb_offer *offer, const char *reason);
void kb_trial_drop_last(kb_trial *trial);

/* Takes the case's memory. If it can't, every entry still standing gets the error. */
bool kb_trial_allocate(kb_trial *trial);
void kb_trial_abandon(kb_trial *trial, const char *reason);
/* Puts the dataset's inputs on the stage, and resets the outputs. */
void kb_trial_stage(kb_trial *trial, kb_placement placement);

/* These are false, or NULL, once the entry's result records what went wrong, or the run is interrupted. */
bool kb_trial_prepare(kb_trial *trial, kb_entry *entry);
bool kb_trial_release(kb_trial *trial, kb_entry *entry);
/* Starts a request about a prepared entry, and sends it. The caller frees the answer. */
cJSON *kb_trial_request(const kb_entry *entry, const char *op);
cJSON *kb_trial_ask(kb_trial *trial, kb_entry *entry, cJSON *request, double timeout);

/* Takes the finding, and replaces the entry's worker. Only an entry's first failure is kept. */
void kb_trial_fail(kb_trial *trial, kb_entry *entry, kb_finding finding);
/* Replaces the worker, and with it whatever any entry had prepared there. */
void kb_trial_retire(kb_trial *trial, kb_provider *provider);

void kb_entry_skip(kb_entry *entry, const char *reason);

static inline bool kb_entry_stands(const kb_entry *entry) {
    return entry->result.status == KB_STATUS_PASS;
}

#endif
