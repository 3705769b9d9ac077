#include "dtype.h"

#include <string.h>

static const char *const names[KB_DTYPE_COUNT] = {
    [KB_BOOL] = "bool", [KB_U8] = "u8",   [KB_S8] = "s8",   [KB_S16] = "s16",
    [KB_S32] = "s32",   [KB_S64] = "s64", [KB_F16] = "f16", [KB_BF16] = "bf16",
    [KB_F32] = "f32",   [KB_F64] = "f64", [KB_C64] = "c64", [KB_C128] = "c128"};

const char *kb_dtype_name(kb_dtype type) {
    return names[type];
}

bool kb_dtype_from_name(const char *name, kb_dtype *type) {
    for (int i = 0; i < KB_DTYPE_COUNT; i++) {
        if (strcmp(name, names[i]) == 0) {
            *type = (kb_dtype)i;
            return true;
        }
    }
    return false;
}
