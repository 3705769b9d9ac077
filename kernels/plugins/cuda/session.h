/* What the CUDA runtime shares with the cuBLAS peer. All work goes to the default stream. */
#ifndef KB_CUDA_SESSION_H
#define KB_CUDA_SESSION_H

#include "plugins/gpu/host/runtime.h"

/* Around a command, these record the events that `place` calls for. */
int kb_cuda_before(kb_device *device, unsigned place);
int kb_cuda_after(kb_device *device, unsigned place);

#endif
