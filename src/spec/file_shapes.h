/* Lets a field's `infer` see the shapes of a draft's input files. */
#ifndef KB_SPEC_FILE_SHAPES_H
#define KB_SPEC_FILE_SHAPES_H

#include "spec/draft.h"

/* Sets *whole to what the draft's files imply for the field, or to -1 if they imply nothing. False if a file
 * that it asks about is unreadable or lacks the axis. */
bool kb_infer_from_files(const kb_draft *draft, const kb_field *field, const kb_value *values, int64_t *whole,
                         kb_error *error);

#endif
