#include "run/baseline.h"

#include <string.h>

#include "base/json.h"
#include "registry.h"

static const char usual[] = "scalar";

static int plainness(const kb_offer *offer) {
    if (strcmp(offer->own_name, usual) == 0) {
        return strcmp(offer->name, usual) == 0 ? 4 : 3;
    }
    return offer->device ? 0 : !offer->isa || strcmp(offer->isa, usual) == 0 ? 2 : 1;
}

const char *kb_baseline_for(const kb_plan *plan, const kb_lineup *lineup, const kb_family *family) {
    const kb_offer *plainest = NULL;
    for (size_t i = 0; i < lineup->count && kb_guest_of(family); i++) {
        const kb_offer *offer = lineup->members[i].offer;
        if (strcmp(offer->family, family->name) == 0 &&
            (!plainest || plainness(offer) > plainness(plainest))) {
            plainest = offer;
        }
    }
    return plan->baseline ? plan->baseline : plainest ? plainest->name : usual;
}

void kb_baselines_record(const kb_plan *plan, const kb_lineup *lineup, const kb_cases *cases,
                         cJSON *options) {
    if (plan->mode != KB_MODE_RUN || cases->count == 0) {
        return;
    }
    const char *first = kb_baseline_for(plan, lineup, cases->items[0].family);
    cJSON *others = cJSON_CreateObject();
    bool alike = true;
    for (size_t i = 0; i < cases->count; i++) {
        const kb_family *family = cases->items[i].family;
        const char *name = kb_baseline_for(plan, lineup, family);
        alike = alike && strcmp(name, first) == 0;
        if (strcmp(name, usual) != 0 && !kb_json_get(others, family->name)) {
            kb_json_add_text(others, family->name, name);
        }
    }
    if (alike) {
        cJSON_ReplaceItemInObject(options, "baseline", cJSON_CreateString(first));
        cJSON_Delete(others);
    } else {
        cJSON_AddItemToObject(options, "baselines", others);
    }
}
