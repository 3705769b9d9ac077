/* Values of KB_FIELD_SHAPE fields. */
#ifndef KB_SPEC_SHAPE_H
#define KB_SPEC_SHAPE_H

#include "base/error.h"
#include "kbench/family.h"

/* Equal shapes give the same value. */
kb_value kb_shape_value(const kb_shape *shape);

bool kb_shape_parse(const char *text, kb_value *value, kb_error *error);
void kb_shape_print(const kb_shape *shape, char *text, size_t size);

#endif
