/* Convolutions with c = k = groups, in which each channel has a filter of its own. They have no sum over
 * channels for a GEMM to work on, so conv2d's variants hand them to these kernels. */
#ifndef KB_CONV2D_DEPTHWISE_H
#define KB_CONV2D_DEPTHWISE_H

#include "kbench.h"

typedef struct kb_depthwise_isa kb_depthwise_isa;
typedef struct kb_depthwise kb_depthwise;

/* Each takes every type, layout, direction and post-op. */
extern const kb_depthwise_isa kb_depthwise_isa_scalar, kb_depthwise_isa_sse42, kb_depthwise_isa_avx,
    kb_depthwise_isa_avx2, kb_depthwise_isa_avx512, kb_depthwise_isa_neon, kb_depthwise_isa_sve;

/* False for other convolutions, for empty tensors, and for a few depthwise ones with huge filters. */
bool kb_depthwise_suits(const kb_conv2d *problem);
/* NULL if there is no memory. */
kb_depthwise *kb_depthwise_prepare(const kb_depthwise_isa *isa, const kb_conv2d *problem);
/* Does the whole convolution, on the problem's threads. */
void kb_depthwise_run(const kb_depthwise *self);
/* Takes NULL too. */
void kb_depthwise_release(kb_depthwise *self);

#endif
