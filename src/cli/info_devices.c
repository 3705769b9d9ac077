#include "cli/info_devices.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/memory.h"
#include "format/devices.h"
#include "format/table.h"
#include "run/devices.h"

static void add_devices(const kb_provider *provider, cJSON *all) {
    const cJSON *devices = kb_json_get(provider->listing, "devices"), *item = NULL;
    cJSON_ArrayForEach (item, devices) {
        cJSON *entry = kb_must(cJSON_Duplicate(item, true));
        kb_json_add_text(entry, "library", provider->argument);
        cJSON_AddBoolToObject(entry, "chosen",
                              kb_json_whole(item, "index", 0) ==
                                  kb_json_whole(provider->listing, "device", 0));
        cJSON_AddItemToArray(all, entry);
    }
    if (!devices) {
        kb_note("library %s has no devices: its variants run on the CPU", provider->argument);
    }
}

cJSON *kb_info_devices(const kb_strings *libraries, const char *choice, kb_error *error) {
    kb_pool pool;
    cJSON *all = kb_must(cJSON_CreateArray());
    bool loaded = kb_pool_open(&pool, NULL, false, error);
    pool.device = choice;
    for (size_t i = 0; i < libraries->count && loaded; i++) {
        const kb_provider *provider = kb_pool_add_library(&pool, libraries->items[i], error);
        loaded = provider != NULL;
        if (loaded) {
            add_devices(provider, all);
        }
    }
    if (!loaded || !kb_validate_device_choice(&pool, error)) {
        cJSON_Delete(all);
        all = NULL;
    }
    kb_pool_close(&pool);
    return all;
}

void kb_info_print_devices(kb_page *page, const cJSON *devices) {
    static const kb_column columns[] = {{"Library", false}, {"Device", true}, {"Name", false},
                                        {"Type", false},    {"Memory", true}, {"Driver", false}};
    kb_table table = {.columns = columns, .column_count = KB_COUNT(columns)};
    const cJSON *device = NULL;
    cJSON_ArrayForEach (device, devices) {
        const double bytes = kb_json_number(device, "memory_bytes", 0);
        char *memory = bytes > 0 ? kb_format_bytes(bytes) : NULL;
        kb_row *row = kb_table_add_row(&table);
        kb_row_set(row, 0, KB_TONE_PLAIN, kb_json_string(device, "library", ""));
        kb_row_set_count(row, 1, KB_TONE_PLAIN, (size_t)kb_json_whole(device, "index", 0), true);
        kb_row_set(row, 2, KB_TONE_PLAIN, kb_json_string(device, "name", ""));
        kb_row_set(row, 3, KB_TONE_PLAIN, kb_device_type_title(device));
        kb_row_set(row, 4, KB_TONE_PLAIN, memory);
        kb_row_set(row, 5, KB_TONE_PLAIN, kb_json_string(device, "driver", ""));
        row->note = kb_copy(kb_json_flag(device, "chosen") ? "chosen" : NULL);
        free(memory);
    }
    kb_table_finish(&table, page);
}
