/* The rules for a family's name, functions and table of fields. */
#ifndef KB_FAMILY_RULES_H
#define KB_FAMILY_RULES_H

#include "base/error.h"
#include "kbench/family.h"

#define KB_IDENTIFIER_RULE "a letter, then letters, digits or _, and at most 40 long"

/* False for NULL. */
bool kb_is_identifier(const char *name);

/* Sets the members of a field that have a default other than 0. */
void kb_field_complete(kb_field *field);

bool kb_family_is_sound(const kb_family *family, kb_error *error);

#endif
