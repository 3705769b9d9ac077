/* The tiles of s8 convolutions. */
#define KB_DOT_INT8
#include "tiles.h"
