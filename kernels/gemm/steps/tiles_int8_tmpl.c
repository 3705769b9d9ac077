/* Tiles for bytes of any value. */
#define KB_DOT_INT8
#include "gemm/tiles.h"
