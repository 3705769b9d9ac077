/* A machine's devices, in words. */
#ifndef KB_FORMAT_DEVICES_H
#define KB_FORMAT_DEVICES_H

#include <cjson/cJSON.h>

#include "format/page.h"

/* "GPU", "CPU" or "accelerator". */
const char *kb_device_type_title(const cJSON *device);
/* A line for each of a report's machine.devices. */
void kb_page_devices(kb_page *page, const cJSON *machine);

#endif
