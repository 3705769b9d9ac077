/* The header is public: the whole of kernels/kbench/ is installed as kbench/, beside kbench.h. */
#include "kbench/family.h"
