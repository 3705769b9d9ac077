/* Tiles that read B as bf16. */
#define KB_DOT_BF16
#include "gemm/tiles.h"
