#include "builtins.h"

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
