/* What the conv2d folder offers to the registry.
 *
 * A valid case has n, c, k, h and w from 0, and r, s, groups, ho and wo from 1. Strides, dilations and
 * padding are at most KB_CONV2D_MAX_STEP, and padding may be wider than the filter. In KB_NCHW4, k and
 * c / groups are multiples of 4. Backward cases have no post-ops, but may be packed. The other axes of an
 * empty tensor may be too long to count through. */
#ifndef KB_CONV2D_H
#define KB_CONV2D_H

#include "kbench/family.h"

enum {
    /* Times the size of any tensor that fits in memory, this still fits 64 bits. */
    KB_CONV2D_MAX_STEP = 1 << 20
};

extern const kb_family kb_conv2d_family;
extern const kb_plugin kb_conv2d_kernels;

#endif
