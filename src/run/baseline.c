#include "run/baseline.h"

#include <string.h>

#include "base/json.h"
#include "registry.h"

static const char usual[] = "scalar";

static int plainness(const kb_variant_info *variant) {
    if (strcmp(variant->own_name, usual) == 0) {
        return strcmp(variant->name, usual) == 0 ? 4 : 3;
    }
    return variant->device ? 0 : !variant->isa || strcmp(variant->isa, usual) == 0 ? 2 : 1;
}

const char *kb_baseline_for(const kb_plan *plan, const kb_selection *selection, const kb_family *family) {
    const kb_variant_info *plainest = NULL;
    for (size_t i = 0; i < selection->count && kb_plugin_family_of(family); i++) {
        const kb_variant_info *variant = selection->members[i].variant;
        if (strcmp(variant->family, family->name) == 0 &&
            (!plainest || plainness(variant) > plainness(plainest))) {
            plainest = variant;
        }
    }
    return plan->baseline ? plan->baseline : plainest ? plainest->name : usual;
}

/* NULL if they differ. Shards must have equal options, whichever cases they got. */
static const char *common_baseline(const kb_plan *plan, const kb_selection *selection,
                                   const kb_cases *cases) {
    const char *common = NULL;
    for (size_t i = 0; i < cases->count && plan->shard.count == 0; i++) {
        const char *name = kb_baseline_for(plan, selection, cases->items[i].family);
        if (common && strcmp(name, common) != 0) {
            return NULL;
        }
        common = name;
    }
    return common;
}

void kb_baselines_record(const kb_plan *plan, const kb_selection *selection, const kb_cases *cases,
                         cJSON *options) {
    if (plan->mode != KB_MODE_RUN || plan->baseline) {
        return;
    }
    const char *common = common_baseline(plan, selection, cases);
    if (common) {
        cJSON_ReplaceItemInObject(options, "baseline", cJSON_CreateString(common));
    }
    cJSON *others = NULL;
    for (int i = kb_builtin_count(); i < kb_family_count() && !common; i++) {
        const char *name = kb_baseline_for(plan, selection, kb_family_at(i));
        if (strcmp(name, usual) != 0) {
            others = others ? others : cJSON_AddObjectToObject(options, "baselines");
            kb_json_add_text(others, kb_family_at(i)->name, name);
        }
    }
}
