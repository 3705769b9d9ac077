#include "format/devices.h"

#include <string.h>

#include "base/json.h"

const char *kb_device_type_title(const cJSON *device) {
    const char *type = kb_json_string(device, "type", "");
    if (strcmp(type, "gpu") == 0) {
        return "GPU";
    }
    return strcmp(type, "cpu") == 0 ? "CPU" : "accelerator";
}

void kb_page_devices(kb_page *page, const cJSON *machine) {
    const cJSON *devices = kb_json_get(machine, "devices"), *device = NULL;
    cJSON_ArrayForEach (device, devices) {
        const char *driver = kb_json_string(device, "driver", "");
        kb_page_line(page, KB_TONE_FAINT, "%s runs on the %s %s%s%s", kb_json_string(device, "variant", "?"),
                     kb_device_type_title(device), kb_json_string(device, "name", "?"),
                     *driver ? ", through " : "", driver);
    }
}
