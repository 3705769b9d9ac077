/* The tiles of f32 and f16 convolutions. */
#include "tiles.h"
