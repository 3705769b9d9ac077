#include "worker/device.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"

/* Ends the list of a plugin that never does. */
enum {
    MOST_DEVICES = 256
};

/* KB_UNSUPPORTED is a failure from `run`, and a reason to skip from `evict`. Both end the same request, so
 * the library's `evict` is called through this. */
static int (*library_evict)(const void *problem, void *state);
static bool evict_declined;

static int evict(const void *problem, void *state) {
    const int code = library_evict(problem, state);
    evict_declined = code == KB_UNSUPPORTED;
    return code;
}

bool kb_devices_adopt(kb_devices *devices, const kb_device_api *api, kb_error *error) {
    if (!api || api == devices->source) {
        return true;
    }
    if (devices->source) {
        return KB_FAIL(error, KB_EXIT_USAGE, "a plugin's device variants must share one kb_device_api");
    }
    devices->source = api;
    memcpy(&devices->api, api, api->size < sizeof devices->api ? api->size : sizeof devices->api);
    library_evict = devices->api.evict;
    devices->api.evict = library_evict ? evict : NULL;
    if (!kb_zero_from(api, sizeof devices->api, api->size)) {
        return KB_FAIL(error, KB_EXIT_USAGE, "its kb_device_api is newer than this kbench");
    }
    return (devices->api.describe && devices->api.upload && devices->api.download) ||
           KB_FAIL(error, KB_EXIT_USAGE, "its kb_device_api needs size, describe, upload and download");
}

static const char *type_name(kb_device_type type) {
    if (type == KB_DEVICE_GPU || type == KB_DEVICE_CPU) {
        return type == KB_DEVICE_GPU ? "gpu" : "cpu";
    }
    return "accelerator";
}

static bool list_devices(kb_devices *devices, kb_error *error) {
    kb_device device = {0};
    int status = KB_OK;
    while (status == KB_OK && devices->count < MOST_DEVICES) {
        device = (kb_device){.size = sizeof device};
        status = devices->api.describe((int)devices->count, &device);
        device.name[sizeof device.name - 1] = device.driver[sizeof device.driver - 1] = '\0';
        if (status == KB_OK) {
            KB_APPEND(devices->items, devices->count, device);
        }
    }
    if (status == KB_OK || (status == KB_UNSUPPORTED && devices->count > 0)) {
        return true;
    }
    return KB_FAIL(error, KB_EXIT_USAGE, "it can run no case: %.*s", (int)sizeof device.message,
                   *device.message ? device.message : "it finds no device");
}

/* How well a device fits the user's words; 0 is not at all. Digits are an index before they are a model. */
static int fit(const kb_devices *devices, size_t index, const char *choice) {
    const kb_device *device = &devices->items[index];
    if (!choice) {
        return device->type == KB_DEVICE_GPU ? 3 : 1 + (device->type != KB_DEVICE_CPU);
    }
    if (strlen(choice) <= 2 && strspn(choice, "0123456789") == strlen(choice)) {
        return strtoul(choice, NULL, 10) == index;
    }
    if (strcasecmp(choice, device->name) == 0 || strcasecmp(choice, type_name(device->type)) == 0) {
        return 2;
    }
    return strcasestr(device->name, choice) != NULL;
}

static bool refuse_choice(const kb_devices *devices, const char *choice, kb_error *error) {
    kb_text text;
    FILE *out = kb_text_open(&text);
    for (size_t i = 0; i < devices->count; i++) {
        fprintf(out, "%s%zu: %s (%s)", i ? ", " : "", i, devices->items[i].name,
                type_name(devices->items[i].type));
    }
    char *known = kb_text_close(&text);
    kb_error_set(error, KB_EXIT_USAGE, "--device %s is none of its devices, which are %s", choice, known);
    free(known);
    return false;
}

bool kb_devices_choose(kb_devices *devices, const char *choice, kb_error *error) {
    if (!devices->source) {
        return true;
    }
    if (!list_devices(devices, error)) {
        return false;
    }
    for (size_t i = 1; i < devices->count; i++) {
        devices->chosen =
            fit(devices, i, choice) > fit(devices, devices->chosen, choice) ? i : devices->chosen;
    }
    return fit(devices, devices->chosen, choice) > 0 || refuse_choice(devices, choice, error);
}

void kb_devices_describe(const kb_devices *devices, cJSON *reply) {
    if (devices->count == 0) {
        return;
    }
    cJSON *list = cJSON_AddArrayToObject(reply, "devices");
    for (size_t i = 0; i < devices->count; i++) {
        const kb_device *device = &devices->items[i];
        cJSON *entry = cJSON_CreateObject();
        kb_json_add_whole(entry, "index", (int64_t)i);
        kb_json_add_text(entry, "name", device->name);
        kb_json_add_text(entry, "type", type_name(device->type));
        kb_json_add_text(entry, "driver", device->driver);
        if (device->memory_bytes > 0) {
            kb_json_add_whole(entry, "memory_bytes", device->memory_bytes);
        }
        cJSON_AddItemToArray(list, entry);
    }
    kb_json_add_whole(reply, "device", (int64_t)devices->chosen);
    cJSON_AddBoolToObject(reply, "evicts", devices->api.evict != NULL);
}

bool kb_devices_open(kb_devices *devices, kb_error *error) {
    kb_device *device = kb_devices_chosen(devices);
    devices->open =
        devices->open || !devices->api.open || devices->api.open((int)devices->chosen, device) == KB_OK;
    return devices->open || KB_FAIL(error, KB_EXIT_MACHINE, "%s can't be opened: %s", device->name,
                                    kb_devices_message(devices, "the plugin gives no reason"));
}

kb_device *kb_devices_chosen(const kb_devices *devices) {
    return &devices->items[devices->chosen];
}

const char *kb_devices_message(const kb_devices *devices, const char *fallback) {
    kb_device *device = kb_devices_chosen(devices);
    device->message[sizeof device->message - 1] = '\0';
    return *device->message ? device->message : fallback;
}

void kb_devices_clear_message(const kb_devices *devices) {
    if (devices->count) {
        kb_devices_chosen(devices)->message[0] = '\0';
    }
}

kb_answer kb_devices_answer(kb_devices *devices, const char *function, int code, kb_error *error) {
    char status[32];
    snprintf(status, sizeof status, "it returned status %d", code);
    if (evict_declined) {
        evict_declined = false;
        kb_error_set(error, KB_EXIT_USAGE, "the device's caches can't be emptied for cache=cold: %s",
                     kb_devices_message(devices, "the plugin gives no reason"));
        return KB_ANSWER_SKIP;
    }
    const bool memory = code == KB_NO_MEMORY;
    devices->faulted = code == KB_DEVICE_ERROR;
    kb_error_set(error, memory ? KB_EXIT_MACHINE : KB_EXIT_FAILED, "%s %s on the device: %s", function,
                 memory ? "ran out of memory" : "failed", kb_devices_message(devices, status));
    return memory ? KB_ANSWER_ERROR : KB_ANSWER_FAILED;
}
