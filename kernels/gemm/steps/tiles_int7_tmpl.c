/* Tiles for a B that fits 7 bits, for x86 without VNNI. */
#define KB_DOT_INT7
#include "gemm/tiles.h"
