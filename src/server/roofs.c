#include "server/roofs.h"

#include "base/json.h"
#include "limits/peaks.h"

kb_answer kb_serve_roofs(const kb_catalog *catalog, const cJSON *request, cJSON *reply, kb_error *error) {
    const kb_variant *variant = kb_catalog_find(catalog, kb_json_string(request, "family", ""),
                                                kb_json_string(request, "variant", ""));
    const kb_demand demand = {
        .read = kb_json_number(request, "read", 0),
        .written = kb_json_number(request, "written", 0),
        .gathered_from = kb_json_number(request, "gathered_from", 0),
        .arithmetic = kb_arithmetic_named(kb_json_string(request, "type", "")),
        .cold = kb_json_flag(request, "cold"),
    };
    kb_roofs roofs = {0};
    if (!catalog->roofs || !variant || !demand.arithmetic ||
        catalog->roofs(variant, &demand, &roofs) != KB_OK) {
        kb_error_set(error, KB_EXIT_USAGE, "the library doesn't measure the limits of that variant");
        return KB_ANSWER_SKIP;
    }
    cJSON_AddNumberToObject(reply, "gflops", roofs.gflops);
    cJSON_AddNumberToObject(reply, "gbps", roofs.gbps);
    return KB_ANSWER_OK;
}
