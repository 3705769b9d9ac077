/* kbench info --lib: the devices of plugins. */
#ifndef KB_CLI_INFO_DEVICES_H
#define KB_CLI_INFO_DEVICES_H

#include <cjson/cJSON.h>

#include "format/page.h"

/* An array with every device of each library, or NULL on failure. `choice` is --device, or NULL. */
cJSON *kb_info_devices(const kb_strings *libraries, const char *choice, kb_error *error);
void kb_info_print_devices(kb_page *page, const cJSON *devices);

#endif
