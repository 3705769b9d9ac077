/* The names of element types. */
#ifndef KB_DTYPE_H
#define KB_DTYPE_H

#include "kbench/dtype.h"

enum {
    KB_DTYPE_COUNT = KB_C128 + 1
};

const char *kb_dtype_name(kb_dtype type);
bool kb_dtype_from_name(const char *name, kb_dtype *type);

#endif
