/* The public header, with the names of element types. */
#include "dtype.h"
#include "kbench/family.h"
