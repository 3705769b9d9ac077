/* What a device can do at best, measured beside each result. */
#ifndef KB_GPU_ROOFS_H
#define KB_GPU_ROOFS_H

#include "kbench/roofs.h"

/* As in kb_device_api. */
int kb_gpu_roofs(kb_device *device, const kb_demand *demand, kb_roofs *roofs);

#endif
