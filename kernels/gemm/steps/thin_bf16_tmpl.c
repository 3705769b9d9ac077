/* Streams and dot products for bf16. */
#define KB_DOT_BF16
#include "gemm/thin_kernels.h"
