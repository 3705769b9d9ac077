#include "dtype.h"

#include <string.h>

static const struct {
    const char *name;
    size_t size;
} dtypes[KB_DTYPE_COUNT] = {
    [KB_BOOL] = {"bool", 1}, [KB_U8] = {"u8", 1},   [KB_S8] = {"s8", 1},   [KB_S16] = {"s16", 2},
    [KB_S32] = {"s32", 4},   [KB_S64] = {"s64", 8}, [KB_F16] = {"f16", 2}, [KB_BF16] = {"bf16", 2},
    [KB_F32] = {"f32", 4},   [KB_F64] = {"f64", 8}, [KB_C64] = {"c64", 8}, [KB_C128] = {"c128", 16},
};

const char *kb_dtype_name(kb_dtype type) {
    return dtypes[type].name;
}

size_t kb_dtype_size(kb_dtype type) {
    return dtypes[type].size;
}

bool kb_dtype_from_name(const char *name, kb_dtype *type) {
    for (int i = 0; i < KB_DTYPE_COUNT; i++) {
        if (strcmp(name, dtypes[i].name) == 0) {
            *type = (kb_dtype)i;
            return true;
        }
    }
    return false;
}

bool kb_dtype_is_integer(kb_dtype type) {
    return type <= KB_S64;
}
