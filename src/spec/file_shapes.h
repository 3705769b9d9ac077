/* Lets a field's `infer` see the shapes of a raw case's input files. */
#ifndef KB_SPEC_FILE_SHAPES_H
#define KB_SPEC_FILE_SHAPES_H

#include "spec/raw_case.h"

/* Sets *whole to what the raw case's files imply for the field, or to -1 if they imply nothing. False if a
 * file that it asks about is unreadable or lacks the axis. */
bool kb_infer_from_files(const kb_raw_case *raw_case, const kb_field *field, const kb_value *values,
                         int64_t *whole, kb_error *error);

#endif
