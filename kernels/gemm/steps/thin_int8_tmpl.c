/* Streams and dot products for bytes. */
#define KB_DOT_INT8
#include "gemm/thin_kernels.h"
