/* Tiles with 16-bit sums, for x86 without VNNI. */
#define KB_DOT_INT7_S16
#include "gemm/tiles.h"
