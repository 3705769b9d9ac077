#include "worker/roofs.h"

#include "base/json.h"
#include "kbench/roofs.h"
#include "limits/peaks.h"

typedef union room {
    unsigned char bytes[KB_ROOFS_ROOM];
    kb_demand demand;
    kb_roofs roofs;
} room;

_Static_assert(sizeof(room) == KB_ROOFS_ROOM, "older releases have no more room");

kb_answer kb_serve_roofs(kb_devices *devices, const cJSON *request, cJSON *reply, kb_error *error) {
    room asked = {0}, measured = {0};
    asked.demand = (kb_demand){
        .read = kb_json_number(request, "read", 0),
        .written = kb_json_number(request, "written", 0),
        .gathered_from = kb_json_number(request, "gathered_from", 0),
        .arithmetic = kb_arithmetic_named(kb_json_string(request, "type", "")),
        .cold = kb_json_flag(request, "cold"),
    };
    const int code = devices->open && devices->api.roofs && asked.demand.arithmetic
                         ? devices->api.roofs(kb_devices_chosen(devices), &asked.demand, &measured.roofs)
                         : KB_UNSUPPORTED;
    if (code == KB_UNSUPPORTED) {
        kb_error_set(error, KB_EXIT_USAGE, "the library doesn't measure that limit");
        return KB_ANSWER_SKIP;
    }
    if (code != KB_OK) {
        return kb_devices_answer(devices, "roofs", code, error);
    }
    cJSON_AddNumberToObject(reply, "gflops", measured.roofs.gflops);
    cJSON_AddNumberToObject(reply, "gbps", measured.roofs.gbps);
    return KB_ANSWER_OK;
}
