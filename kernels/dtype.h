/* Element types of tensors. */
#ifndef KB_DTYPE_H
#define KB_DTYPE_H

#include "kbench.h"

enum {
    KB_DTYPE_COUNT = KB_C128 + 1
};

const char *kb_dtype_name(kb_dtype type);
size_t kb_dtype_size(kb_dtype type);
bool kb_dtype_from_name(const char *name, kb_dtype *type);
bool kb_dtype_is_integer(kb_dtype type);

/* For the judge and the references. Kernels have conversions of their own. None takes a complex type. */

/* One element of an array. An s64 beyond 2^53 is rounded. */
double kb_element_get(kb_dtype type, const void *array, int64_t index);
/* The type's nearest value, ties to even. Floats overflow to infinity; integers saturate, and NaN gives 0. */
double kb_round_to(kb_dtype type, double value);
/* Stores kb_round_to(type, value). */
void kb_element_set(kb_dtype type, void *array, int64_t index, double value);
/* The distance between the type's values near a finite `value`. */
double kb_spacing_at(kb_dtype type, double value);

#endif
