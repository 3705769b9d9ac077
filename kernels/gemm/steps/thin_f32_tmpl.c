/* Streams and dot products for f32. */
#include "gemm/thin_kernels.h"
