#include "run/runner_thread.h"

#include "run/devices.h"

bool kb_runner_thread_open(kb_runner_thread *runner_thread, const kb_plan *plan, kb_error *error) {
    runner_thread->selection = (kb_selection){.patterns = &plan->variants, .gives_up = plan->sweeps};
    if (!kb_pool_open(&runner_thread->pool, plan->worker, plan->mode == KB_MODE_RUN, error) ||
        !kb_pool_add_binary(&runner_thread->pool, NULL, error)) {
        return false;
    }
    runner_thread->pool.device = plan->device;
    for (size_t i = 0; i < plan->libraries.count; i++) {
        if (!kb_pool_add_library(&runner_thread->pool, plan->libraries.items[i], error)) {
            return false;
        }
    }
    for (size_t i = 0; i < runner_thread->pool.provider_count; i++) {
        kb_selection_add(&runner_thread->selection, runner_thread->pool.providers[i]);
    }
    return kb_validate_device_choice(&runner_thread->pool, error);
}

void kb_runner_thread_close(kb_runner_thread *runner_thread) {
    kb_selection_free(&runner_thread->selection);
    kb_pool_close(&runner_thread->pool);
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

void kb_runner_thread_add_libraries(kb_runner_thread *runner_thread, cJSON *all) {
    cJSON *own = cJSON_CreateArray();
    for (size_t i = 0; i < runner_thread->pool.provider_count; i++) {
        kb_pool_add_libraries(&runner_thread->pool, runner_thread->pool.providers[i], own);
    }
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, own) {
        if (!has_equal(all, item)) {
            cJSON_AddItemToArray(all, cJSON_Duplicate(item, true));
        }
    }
    cJSON_Delete(own);
}
