#include "worker/offload.h"

#include <math.h>

#include "base/json.h"
#include "base/system.h"
#include "model/result.h"
#include "worker/call.h"

static int upload_all(kb_slot *slot) {
    slot->uploaded = true;
    return slot->devices->api.upload(slot->problem, slot->state, NULL);
}

/* The registers and modes are not probed: on the host, only a driver runs. */
kb_answer kb_offload_call(kb_slot *slot, cJSON *reply, kb_error *error) {
    int code = upload_all(slot);
    if (code != KB_OK) {
        return kb_slot_answer(slot, "upload", code, error);
    }
    code = slot->variant->run(slot->problem, slot->state);
    return code == KB_OK ? kb_offload_download(slot, reply, error) : kb_slot_answer(slot, "run", code, error);
}

kb_answer kb_offload_download(kb_slot *slot, cJSON *reply, kb_error *error) {
    const int code = slot->devices->api.download(slot->problem, slot->state);
    if (code != KB_OUT_OF_BOUNDS && code != KB_INPUT_MODIFIED) {
        return kb_slot_answer(slot, "download", code, error);
    }
    const bool outside = code == KB_OUT_OF_BOUNDS;
    cJSON *stray = cJSON_AddObjectToObject(reply, "stray");
    kb_json_add_text(stray, "kind",
                     kb_failure_kind_name(outside ? KB_FAILURE_OUT_OF_BOUNDS : KB_FAILURE_INPUT_MODIFIED));
    kb_json_add_text(
        stray, "message",
        kb_devices_message(slot->devices, outside ? "writes outside a tensor" : "writes to an input"));
    return KB_ANSWER_OK;
}

int kb_offload_refresh(kb_slot *slot) {
    if (!slot->uploaded) {
        return upload_all(slot);
    }
    int code = KB_OK;
    for (int i = 0; i < slot->tensor_count && code == KB_OK; i++) {
        if (slot->mappings[i].sets) {
            code = slot->devices->api.upload(slot->problem, slot->state, slot->mappings[i].data);
        }
    }
    return code;
}

int kb_offload_time(const kb_slot *slot, int64_t calls, int64_t *ns) {
    double own = NAN;
    int code = slot->devices->api.time ? slot->devices->api.time(slot->problem, slot->state, calls, &own)
                                       : KB_UNSUPPORTED;
    if (code == KB_UNSUPPORTED) {
        const int64_t start = kb_now_ns();
        code = kb_call_repeatedly(slot->variant->run, slot->problem, slot->state, calls);
        own = (double)(kb_now_ns() - start);
    }
    const double day = 86400e9;
    if (code == KB_OK && !(own >= 0 && own < day)) {
        kb_device *device = kb_devices_chosen(slot->devices);
        snprintf(device->message, sizeof device->message, "the device's clock gave an impossible time: %g ns",
                 own);
        return KB_DEVICE_ERROR;
    }
    *ns += code == KB_OK ? llround(own) : 0;
    return code;
}

bool kb_offload_evicts(const kb_slot *slot) {
    return slot->devices && slot->devices->api.evict &&
           kb_devices_chosen(slot->devices)->type != KB_DEVICE_CPU;
}
