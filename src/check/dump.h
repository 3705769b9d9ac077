/* --dump: a folder per case, of .npy files. Without that option these do nothing. */
#ifndef KB_CHECK_DUMP_H
#define KB_CHECK_DUMP_H

#include "check/case_run.h"

typedef struct kb_dumper {
    const kb_case_run *case_run;
    kb_error *error; /* gets the first failure, after which nothing more is written */
    bool failed;
} kb_dumper;

/* Creates the folder and any that lead to it, and checks that it can be written. */
bool kb_dump_make_folder(const char *path, kb_error *error);

/* The dataset's inputs, reference and bounds. */
void kb_dump_case(kb_dumper *dumper);
/* The dataset's outputs, as the variant run's. */
void kb_dump_outputs(kb_dumper *dumper, kb_variant_run *run);
/* All of that, in a folder of its own, for a failure on other inputs or at other addresses. */
void kb_dump_failure(kb_dumper *dumper, const kb_variant_run *run, bool has_outputs);

#endif
