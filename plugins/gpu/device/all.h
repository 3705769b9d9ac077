/* The device code, to follow a dialect's header. No other file of it includes anything: mk/gpu.mk
 * joins these, in this order, into one text for OpenCL. */
#include "arguments.h"

#include "divide.h"

#include "binary.h"

#include "quads.h"

#include "conv2d.h"

#include "epilogue.h"

#include "tiles.h"
#include "untiled.h"

#include "probes.h"
