/* Element types of tensors. */
#ifndef KB_DTYPE_H
#define KB_DTYPE_H

#include <stdbool.h>
#include <stddef.h>

typedef enum kb_dtype {
    KB_BOOL,
    KB_U8,
    KB_S8,
    KB_S16,
    KB_S32,
    KB_S64,
    KB_F16,
    KB_BF16,
    KB_F32,
    KB_F64,
    KB_C64,
    KB_C128,
    KB_DTYPE_COUNT,
} kb_dtype;

const char *kb_dtype_name(kb_dtype type);
size_t kb_dtype_size(kb_dtype type);
bool kb_dtype_from_name(const char *name, kb_dtype *type);

#endif
