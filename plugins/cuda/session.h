/* What the CUDA runtime shares with the cuBLAS peer. All work goes to the default stream. */
#ifndef KB_CUDA_SESSION_H
#define KB_CUDA_SESSION_H

#include <cuda_runtime_api.h>

#include "plugins/gpu/host/runtime.h"

/* The build then leaves out all that includes this. Earlier releases lack some of the names in use. */
#if CUDART_VERSION < 11050
#error "CUDA 11.5 or later is needed"
#endif

/* Around a command, these record the events that `place` calls for. */
int kb_cuda_before(kb_device *device, unsigned place);
int kb_cuda_after(kb_device *device, unsigned place);

#endif
