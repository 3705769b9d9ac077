#include "run/devices.h"

#include "base/json.h"

bool kb_validate_device_choice(const kb_pool *pool, kb_error *error) {
    for (size_t i = 0; i < pool->provider_count; i++) {
        if (kb_json_get(pool->providers[i]->listing, "devices")) {
            return true;
        }
    }
    return !pool->device ||
           KB_FAIL(error, KB_EXIT_USAGE, "--device needs a plugin that has devices, such as opencl or cuda");
}

static void add_device(const kb_variant_info *variant, cJSON *machine) {
    static const char *const keys[] = {"name", "type", "driver", NULL};
    cJSON *devices = cJSON_GetObjectItemCaseSensitive(machine, "devices"), *entry = cJSON_CreateObject();
    kb_json_add_text(entry, "variant", variant->name);
    for (const char *const *key = keys; *key; key++) {
        kb_json_add_text(entry, *key, kb_json_string(variant->device, *key, ""));
    }
    cJSON_AddItemToArray(devices ? devices : cJSON_AddArrayToObject(machine, "devices"), entry);
}

void kb_add_machine_devices(const kb_pool *pool, cJSON *machine) {
    kb_strings seen = {0};
    for (size_t p = 0; p < pool->provider_count; p++) {
        for (size_t i = 0; i < pool->providers[p]->variant_count; i++) {
            const kb_variant_info *variant = &pool->providers[p]->variants[i];
            if (variant->device && !kb_strings_contain(&seen, variant->name)) {
                kb_strings_add(&seen, variant->name);
                add_device(variant, machine);
            }
        }
    }
    kb_strings_free(&seen);
}
