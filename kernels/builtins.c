#include "builtins.h"

#define ROW(name) {&kb_##name##_family, &kb_##name##_kernels},

static const struct {
    const kb_family *family;
    const kb_plugin *kernels;
} builtins[] = {KB_EACH_BUILTIN(ROW)};

int kb_builtin_count(void) {
    return (int)(sizeof builtins / sizeof builtins[0]);
}

const kb_family *kb_builtin_family(int index) {
    return builtins[index].family;
}

const kb_plugin *kb_builtin_kernels(int index) {
    static const kb_plugin none;
    return index < kb_builtin_count() ? builtins[index].kernels : &none;
}
