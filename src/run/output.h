/* Writes a report or a comparison to standard output and to the files named with -o, and loses nothing on the
 * way. */
#ifndef KB_RUN_OUTPUT_H
#define KB_RUN_OUTPUT_H

#include "run/destination.h"

/* Replaces each file atomically, then prints the report. A file that fails doesn't stop the others. A run
 * that was stopped, ran nothing or exits 2 replaces only a status file (format/formats.h): any other goes to
 * NAME.EXT.partial. */
bool kb_outputs_write(kb_outputs *outputs, const kb_report *report, kb_error *error);
/* For stored documents, which replace the files whatever they hold. */
bool kb_outputs_write_documents(kb_outputs *outputs, const kb_documents *documents, kb_error *error);

/* Writes a comparison likewise, and returns the command's exit code. `error` may be left with a message. */
kb_exit kb_outputs_gate(kb_outputs *outputs, const kb_comparison *comparison, kb_error *error);

/* For a command that failed before it wrote its outputs: its status files get the error. */
void kb_outputs_write_error(const kb_error *error, const kb_strings *paths);

/* A checkpoint is what a killed run leaves: the finished cases, as NAME.json.partial beside an output. After
 * each case, one thread at a time asks whether one is due, and if so saves an incomplete report or
 * comparison. Writing the outputs removes it. */
bool kb_checkpoint_due(kb_outputs *outputs);
void kb_checkpoint_save(kb_outputs *outputs, const kb_documents *so_far);

#endif
