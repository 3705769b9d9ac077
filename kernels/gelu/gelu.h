/* What the gelu folder offers to the registry. */
#ifndef KB_GELU_H
#define KB_GELU_H

#include "kbench/family.h"

extern const kb_family kb_gelu_family;
extern const kb_plugin kb_gelu_kernels;

#endif
