/* What the minmax folder offers to the registry. */
#ifndef KB_MINMAX_H
#define KB_MINMAX_H

#include "kbench/family.h"

extern const kb_family kb_minmax_family;
extern const kb_plugin kb_minmax_kernels;

#endif
