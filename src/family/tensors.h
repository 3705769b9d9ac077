/* The rules for the tensors that a family describes. */
#ifndef KB_FAMILY_TENSORS_H
#define KB_FAMILY_TENSORS_H

#include "family/guard.h"

/* Works out the strides that were left 0. False, with the family blamed, if a tensor is malformed. */
bool kb_tensors_complete(const kb_site *site, kb_tensor *tensors, int count);

/* False if the case's sizes or strides give a tensor that can't be laid out. */
bool kb_tensors_fit(const kb_family *family, const kb_value *values, kb_error *error);

#endif
