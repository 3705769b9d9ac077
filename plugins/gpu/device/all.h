/* The device code, to follow a dialect's header. No other file of it includes anything: mk/gpu.mk
 * joins these, in this order, into one text for OpenCL. */
#include "arguments.h"

#include "divide.h"

#include "binary_lanes.h"
#include "binary_operands.h"

#include "binary.h"

#include "quads.h"

#include "conv2d.h"
#include "matrix.h"

#include "epilogue.h"

#include "tiles.h"
#include "untiled.h"

#include "evict.h"
#include "peaks.h"
