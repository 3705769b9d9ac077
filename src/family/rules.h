/* The rules for a family's name, functions and table of fields, and for the tensors that it describes. */
#ifndef KB_FAMILY_RULES_H
#define KB_FAMILY_RULES_H

#include "family/process.h"

#define KB_IDENTIFIER_RULE "a letter, then letters, digits or _, and at most 40 long"

enum {
    KB_MAX_WORDS = UINT8_MAX /* a chain holds each in a byte */
};

/* False for NULL. */
bool kb_is_identifier(const char *name);

bool kb_family_is_sound(const kb_family *family, kb_error *error);

/* Works out the strides that were left 0. False, with the family blamed, if a tensor is malformed. */
bool kb_tensors_complete(const kb_site *site, kb_tensor *tensors, int count);
/* False if the case's sizes or strides give a tensor that can't be laid out. */
bool kb_tensors_fit(const kb_family *family, const kb_value *values, kb_error *error);

#endif
