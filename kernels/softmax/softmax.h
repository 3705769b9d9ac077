/* What the softmax folder offers to the registry. */
#ifndef KB_SOFTMAX_H
#define KB_SOFTMAX_H

#include "kbench/family.h"

extern const kb_family kb_softmax_family;
extern const kb_plugin kb_softmax_kernels;

#endif
