/* Which machine wins each workload, and by how much. */
#include "analysis/machines.h"
#include "analysis/workloads.h"
#include "base/groups.h"
#include "base/json.h"
#include "base/memory.h"

/* Separate runs drift by about this much. */
static const double LEAST_WIN = 1.05;

/* A member is a case's place in `fastest`. */
static kb_interval gain_between(const kb_group *cases, size_t machine, size_t other) {
    kb_gain gain = {0};
    for (size_t i = 0; i < cases->count; i++) {
        const kb_result *const *results = cases->members[i];
        kb_gain_add(&gain, results[machine], results[other]);
    }
    return kb_gain_interval(gain);
}

static size_t leader_but(size_t machines, const kb_group *cases, size_t left_out) {
    size_t leader = left_out == 0;
    for (size_t i = 0; i < machines; i++) {
        leader = i != left_out && gain_between(cases, i, leader).middle > 1 ? i : leader;
    }
    return leader;
}

static const char *name_at(const cJSON *model, size_t place) {
    return kb_json_string(cJSON_GetArrayItem(kb_json_get(model, "machines"), (int)place), "name", "");
}

void kb_add_winners(cJSON *model, const kb_result *const *fastest, size_t count) {
    const size_t machines = (size_t)cJSON_GetArraySize(kb_json_get(model, "machines"));
    cJSON *workloads = cJSON_AddArrayToObject(model, "workloads");
    kb_groups groups = {0};
    kb_strings names = {0};
    for (size_t i = 0; i < count; i += machines) {
        KB_APPEND(names.items, names.count, kb_workload_name(fastest[i]));
        kb_groups_add(&groups, KB_KEY(names.items[names.count - 1]), &fastest[i]);
    }
    for (size_t i = 0; i < groups.count; i++) {
        const size_t first = leader_but(machines, groups.items[i], SIZE_MAX),
                     second = leader_but(machines, groups.items[i], first);
        const kb_interval gain = gain_between(groups.items[i], first, second);
        cJSON *json = kb_json_append_object(workloads);
        kb_json_add_text(json, "name", groups.items[i]->key.parts[0]);
        kb_json_add_text(json, "winner", name_at(model, first));
        const kb_result *best = ((const kb_result *const *)groups.items[i]->members[0])[first];
        kb_json_add_text(json, "through", best->library ? best->variant : NULL);
        kb_json_add_text(json, "over", name_at(model, second));
        kb_json_add_ratio(json, gain);
        kb_json_add_text(json, "standing",
                         kb_standing_name(gain.middle < LEAST_WIN ? KB_STANDING_TIE : kb_standing_of(gain)));
    }
    kb_groups_free(&groups);
    kb_strings_free(&names);
}
