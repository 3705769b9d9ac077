#include "base/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

const cJSON *kb_json_get(const cJSON *object, const char *key) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *kb_json_string(const cJSON *object, const char *key, const char *fallback) {
    const cJSON *item = kb_json_get(object, key);
    return item && cJSON_IsString(item) ? item->valuestring : fallback;
}

double kb_json_number(const cJSON *object, const char *key, double fallback) {
    const cJSON *item = kb_json_get(object, key);
    return item && cJSON_IsNumber(item) ? item->valuedouble : fallback;
}

int64_t kb_json_item_whole(const cJSON *item, int64_t fallback) {
    bool fits = item && cJSON_IsNumber(item) && fabs(item->valuedouble) < 0x1p63;
    return fits ? (int64_t)item->valuedouble : fallback;
}

int64_t kb_json_whole(const cJSON *object, const char *key, int64_t fallback) {
    return kb_json_item_whole(kb_json_get(object, key), fallback);
}

bool kb_json_flag(const cJSON *object, const char *key) {
    return cJSON_IsTrue(kb_json_get(object, key));
}

cJSON *kb_json_from_whole(int64_t value) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    return cJSON_CreateRaw(digits);
}

void kb_json_add_whole(cJSON *object, const char *key, int64_t value) {
    cJSON_AddItemToObject(object, key, kb_json_from_whole(value));
}

static cJSON *from_text(const char *text) {
    char *valid = kb_valid_utf8(text);
    cJSON *item = cJSON_CreateString(valid);
    free(valid);
    return item;
}

void kb_json_add_text(cJSON *object, const char *key, const char *text) {
    if (text) {
        cJSON_AddItemToObject(object, key, from_text(text));
    }
}

void kb_json_add_strings(cJSON *object, const char *key, const kb_strings *list) {
    cJSON *array = cJSON_AddArrayToObject(object, key);
    for (size_t i = 0; i < list->count; i++) {
        cJSON_AddItemToArray(array, from_text(list->items[i]));
    }
}

void kb_json_add_copy(cJSON *object, const char *key, const cJSON *item) {
    if (item) {
        cJSON_AddItemToObject(object, key, kb_must(cJSON_Duplicate(item, true)));
    }
}

void kb_json_read_strings(const cJSON *object, const char *key, kb_strings *list) {
    const cJSON *array = kb_json_get(object, key), *item = NULL;
    cJSON_ArrayForEach (item, array) {
        if (cJSON_IsString(item)) {
            kb_strings_add(list, item->valuestring);
        }
    }
}
