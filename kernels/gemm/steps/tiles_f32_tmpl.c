/* Tiles for f32, and for bf16 that is widened as it is packed. */
#include "gemm/tiles.h"
