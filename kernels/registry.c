#include "registry.h"

#include <string.h>

#include "compare/compare.h"
#include "conv2d/conv2d.h"
#include "embedding_bag/embedding_bag.h"
#include "gelu/gelu.h"
#include "gemm/gemm.h"
#include "minmax/minmax.h"
#include "softmax/softmax.h"

static const struct {
    const kb_family *family;
    const kb_plugin *kernels;
} builtins[] = {
    {&kb_gemm_family, &kb_gemm_kernels},       {&kb_gelu_family, &kb_gelu_kernels},
    {&kb_softmax_family, &kb_softmax_kernels}, {&kb_embedding_bag_family, &kb_embedding_bag_kernels},
    {&kb_compare_family, &kb_compare_kernels}, {&kb_minmax_family, &kb_minmax_kernels},
    {&kb_conv2d_family, &kb_conv2d_kernels},
};

static kb_plugin_family *plugin_families;

void kb_family_add(kb_plugin_family *plugin_family) {
    kb_plugin_family **end = &plugin_families;
    while (*end) {
        end = &(*end)->next;
    }
    *end = plugin_family;
}

const kb_plugin_family *kb_plugin_family_of(const kb_family *family) {
    const kb_plugin_family *plugin_family = plugin_families;
    while (plugin_family && &plugin_family->family != family) {
        plugin_family = plugin_family->next;
    }
    return plugin_family;
}

const kb_family *kb_family_of_field(const kb_field *field) {
    for (int i = 0; i < kb_family_count(); i++) {
        const kb_family *family = kb_family_at(i);
        if ((uintptr_t)field - (uintptr_t)family->fields < (size_t)family->field_count * sizeof *field) {
            return family;
        }
    }
    return NULL;
}

int kb_builtin_count(void) {
    return (int)(sizeof builtins / sizeof builtins[0]);
}

int kb_family_count(void) {
    int count = kb_builtin_count();
    for (const kb_plugin_family *plugin_family = plugin_families; plugin_family;
         plugin_family = plugin_family->next) {
        count++;
    }
    return count;
}

const kb_family *kb_family_at(int index) {
    if (index < kb_builtin_count()) {
        return builtins[index].family;
    }
    const kb_plugin_family *plugin_family = plugin_families;
    for (int i = kb_builtin_count(); i < index; i++) {
        plugin_family = plugin_family->next;
    }
    return &plugin_family->family;
}

const kb_family *kb_family_find(const char *name) {
    for (int i = 0; i < kb_family_count(); i++) {
        if (strcmp(name, kb_family_at(i)->name) == 0) {
            return kb_family_at(i);
        }
    }
    return NULL;
}

const kb_plugin *kb_builtin_kernels(int index) {
    static const kb_plugin none;
    return index < kb_builtin_count() ? builtins[index].kernels : &none;
}
