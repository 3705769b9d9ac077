/* Inputs for an operation of which only the tensors are known. docs/families.md lists the rounds. */
#ifndef KB_FAMILY_STANDARD_FILL_H
#define KB_FAMILY_STANDARD_FILL_H

#include "kbench/family.h"

/* Fills those of the job's arrays that aren't NULL. False if there is no such round. */
bool kb_fill_standard(const kb_tensor *tensors, int count, const kb_fill_job *job);

#endif
