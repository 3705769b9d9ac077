#include "server/roofs.h"

#include "base/json.h"
#include "kbench/roofs.h"
#include "limits/peaks.h"

kb_answer kb_serve_roofs(kb_devices *devices, const cJSON *request, cJSON *reply, kb_error *error) {
    const kb_demand demand = {
        .read = kb_json_number(request, "read", 0),
        .written = kb_json_number(request, "written", 0),
        .gathered_from = kb_json_number(request, "gathered_from", 0),
        .arithmetic = kb_arithmetic_named(kb_json_string(request, "type", "")),
        .cold = kb_json_flag(request, "cold"),
    };
    kb_roofs roofs = {0};
    const int code = devices->open && devices->api.roofs && demand.arithmetic
                         ? devices->api.roofs(kb_devices_chosen(devices), &demand, &roofs)
                         : KB_UNSUPPORTED;
    if (code == KB_UNSUPPORTED) {
        kb_error_set(error, KB_EXIT_USAGE, "the library doesn't measure that limit");
        return KB_ANSWER_SKIP;
    }
    if (code != KB_OK) {
        return kb_devices_answer(devices, "roofs", code, error);
    }
    cJSON_AddNumberToObject(reply, "gflops", roofs.gflops);
    cJSON_AddNumberToObject(reply, "gbps", roofs.gbps);
    return KB_ANSWER_OK;
}
