#include "run/lane.h"

#include "run/devices.h"

bool kb_lane_open(kb_lane *lane, const kb_plan *plan, kb_error *error) {
    lane->lineup = (kb_lineup){.patterns = &plan->variants, .gives_up = plan->sweeps};
    if (!kb_pool_open(&lane->pool, plan->worker, plan->mode == KB_MODE_RUN, error) ||
        !kb_pool_add_binary(&lane->pool, NULL, error)) {
        return false;
    }
    lane->pool.device = plan->device;
    for (size_t i = 0; i < plan->libraries.count; i++) {
        if (!kb_pool_add_library(&lane->pool, plan->libraries.items[i], error)) {
            return false;
        }
    }
    for (size_t i = 0; i < lane->pool.provider_count; i++) {
        kb_lineup_add(&lane->lineup, lane->pool.providers[i]);
    }
    return kb_validate_device_choice(&lane->pool, error);
}

void kb_lane_close(kb_lane *lane) {
    kb_lineup_free(&lane->lineup);
    kb_pool_close(&lane->pool);
}

static bool has_equal(const cJSON *array, const cJSON *wanted) {
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, array) {
        if (cJSON_Compare(item, wanted, true)) {
            return true;
        }
    }
    return false;
}

void kb_lane_add_libraries(kb_lane *lane, cJSON *all) {
    cJSON *own = cJSON_CreateArray();
    for (size_t i = 0; i < lane->pool.provider_count; i++) {
        kb_pool_add_libraries(&lane->pool, lane->pool.providers[i], own);
    }
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, own) {
        if (!has_equal(all, item)) {
            cJSON_AddItemToArray(all, cJSON_Duplicate(item, true));
        }
    }
    cJSON_Delete(own);
}
