/* What the compare folder offers to the registry. */
#ifndef KB_COMPARE_H
#define KB_COMPARE_H

#include "kbench/family.h"

extern const kb_family kb_compare_family;
extern const kb_plugin kb_compare_kernels;

#endif
