/* Finds the slips in a plugin's field table that would leave a sweep blind. */
#ifndef KB_CHECK_EDGE_REVIEW_H
#define KB_CHECK_EDGE_REVIEW_H

#include "spec/case.h"

/* `cases` are one family's whole sweep. Notes each field that it never varies, and fails if the family's
 * tensors depend on a field beyond its field_count. */
bool kb_sweep_review(const kb_case *cases, size_t count, kb_error *error);

#endif
