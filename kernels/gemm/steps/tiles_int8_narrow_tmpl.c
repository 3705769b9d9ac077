/* Tiles that widen bytes of B as they load them, for x86 without VNNI. */
#define KB_DOT_INT8_NARROW
#include "gemm/tiles.h"
