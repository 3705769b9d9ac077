/* What each family's file gives to the plugin's list. */
#ifndef KB_ONEDNN_VARIANTS_H
#define KB_ONEDNN_VARIANTS_H

#include "kbench.h"

bool kb_onednn_gemm_supports(const void *problem);
int kb_onednn_gemm_prepare(const void *problem, void **state);
int kb_onednn_gemm_run(const void *problem, void *state);

int kb_onednn_gelu_prepare(const void *problem, void **state);
int kb_onednn_softmax_prepare(const void *problem, void **state);
int kb_onednn_binary_prepare(const void *problem, void **state);
int kb_onednn_conv2d_prepare(const void *problem, void **state);

#endif
