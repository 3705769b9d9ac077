/* Holds a plugin's fill and reference to their rules, since a mistake there would be blamed on a kernel, or
 * would let any kernel pass. */
#ifndef KB_CHECK_AUDIT_H
#define KB_CHECK_AUDIT_H

#include "check/dataset.h"

/* After the family was asked for a round of the dataset's kind. Returns whether there is such a round. */
bool kb_audit_fill(const kb_dataset *data, int round, bool filled);

/* Computes the reference, and sees that it sets every output and gives bounds that make sense. */
void kb_audit_reference(const kb_dataset *data, const kb_reference_job *job);

#endif
