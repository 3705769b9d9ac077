/* What the gemm folder offers to the registry. */
#ifndef KB_GEMM_H
#define KB_GEMM_H

#include "kbench/family.h"

extern const kb_family kb_gemm_family;
extern const kb_plugin kb_gemm_kernels;

#endif
