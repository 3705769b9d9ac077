/* The devices of a worker's library, and the one that it computes on. */
#ifndef KB_WORKER_DEVICE_H
#define KB_WORKER_DEVICE_H

#include <cjson/cJSON.h>

#include "kbench.h"
#include "protocol/protocol.h"

typedef struct kb_devices {
    kb_device_api api; /* all zero for a library with no device variant */
    const kb_device_api *source;
    kb_device *items;
    size_t count, chosen;
    bool open;
    bool faulted; /* a function has returned KB_DEVICE_ERROR */
} kb_devices;

/* Takes note of a variant's `device`, which may be NULL. */
bool kb_devices_adopt(kb_devices *devices, const kb_device_api *api, kb_error *error);
/* Lists the library's devices, if it has device variants. `choice` is --device, or NULL. */
bool kb_devices_choose(kb_devices *devices, const char *choice, kb_error *error);
/* Adds "devices" and "device" to the reply to "list". */
void kb_devices_describe(const kb_devices *devices, cJSON *reply);
/* Opens the chosen one if it isn't yet. */
bool kb_devices_open(kb_devices *devices, kb_error *error);
kb_device *kb_devices_chosen(const kb_devices *devices);

/* What the plugin last said of a failure, or `fallback`. */
const char *kb_devices_message(const kb_devices *devices, const char *fallback);
void kb_devices_clear_message(const kb_devices *devices);
/* What it means that a device variant's `function` returned `code`, which isn't KB_OK. */
kb_answer kb_devices_answer(kb_devices *devices, const char *function, int code, kb_error *error);

#endif
