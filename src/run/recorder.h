/* Collects the results of `run` or `check` in case order, and writes the report. */
#ifndef KB_RUN_RECORDER_H
#define KB_RUN_RECORDER_H

#include "measure/limit_probe.h"
#include "run/selection.h"

typedef struct kb_case_results {
    kb_result *items;
    size_t count;
} kb_case_results;

/* One thread at a time may use it. */
typedef struct kb_recorder {
    kb_plan *plan;
    const kb_cases *cases;
    kb_pool *pool;
    const kb_selection *selection;
    kb_case_results *results; /* for each case */
    kb_report report;         /* without them */
    bool chose_outputs;       /* the user named none, and has to be told where they are */
    kb_exit exit;
    bool refused; /* before any case ran; the report has why */
} kb_recorder;

/* Set its first four members. False, before any work is done, if an output can't be written. */
bool kb_recorder_open(kb_recorder *self, kb_error *error);
/* Takes over the results of the case at that index. */
void kb_recorder_keep(kb_recorder *self, kb_case_run *case_run, size_t index);
/* If one is due, saves what is kept, and what the cases that are still being timed have so far. */
void kb_recorder_checkpoint(const kb_recorder *self, const kb_case_run *unfinished, size_t count);
/* Adds the files that a pool's workers have loaded. */
void kb_recorder_add_libraries(kb_recorder *self, kb_pool *pool);
/* Reports an error that doesn't end the run. */
void kb_recorder_complain(kb_recorder *self, const kb_error *error);
/* Writes the report, frees everything, and returns the exit code. */
kb_exit kb_recorder_close(kb_recorder *self, kb_limit_probe *limit_probe);

/* The variant that a family's speed-ups are relative to. */
const char *kb_baseline_for(const kb_plan *plan, const kb_selection *selection, const kb_family *family);

#endif
