/* Where a report goes: standard output, and the files named with -o. */
#ifndef KB_RUN_OUTPUT_H
#define KB_RUN_OUTPUT_H

#include "format/formats.h"

/* Checks `format` (NULL is "table") and each path's extension, and that each path can be written.
 * None may be an input, so read those first. Nothing that exists is changed. Call it before measuring. */
bool kb_outputs_try(const char *format, const kb_strings *paths, kb_error *error);

typedef enum kb_content {
    KB_REPORTS = 1,
    KB_COMPARISONS = 2,
} kb_content;

/* The same, for comparisons or both kinds, which not every format can hold. */
bool kb_outputs_try_for(kb_content content, const char *format, const kb_strings *paths, kb_error *error);

/* Checks that no input is among the files that --dump may write in `folder`, which may be NULL. */
bool kb_outputs_try_dump(const char *folder, kb_error *error);

/* Adds the paths that `run` writes without -o, in kb_results_folder, named by `stem` and the time. */
bool kb_outputs_default(const char *stem, kb_strings *paths, kb_error *error);

/* Replaces each file atomically, then prints the report. A file that fails doesn't stop the others. A run
 * that was stopped, ran nothing or exits 2 replaces only JUnit: another output goes to NAME.EXT.partial. */
bool kb_outputs_write(const kb_report *report, const char *format, const kb_strings *paths, kb_error *error);
/* For stored documents, which replace the files whatever they hold. */
bool kb_outputs_write_documents(const kb_documents *documents, const char *format, const kb_strings *paths,
                                kb_error *error);

/* Writes a comparison likewise, and returns the command's exit code. `error` may be left with a message. */
kb_exit kb_outputs_gate(const kb_comparison *comparison, const char *format, const kb_strings *paths,
                        kb_error *error);

/* For a command that failed. If it ended before it wrote its outputs, those that are JUnit get the error. */
void kb_outputs_write_error(const kb_error *error, const kb_strings *paths);

/* A checkpoint is what a killed run leaves: the finished cases, as NAME.json.partial beside an output. After
 * each case, one thread at a time asks whether one is due, and if so saves an incomplete report or
 * comparison. Writing the outputs removes it. */
bool kb_checkpoint_due(const kb_strings *paths);
void kb_checkpoint_save(const kb_documents *so_far, const kb_strings *paths);

#endif
