/* Small helpers over cJSON, for JSON that kbench itself wrote. */
#ifndef KB_BASE_JSON_H
#define KB_BASE_JSON_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

/* Each takes a NULL object, matches the key's case, and gives the fallback for a value of another type. */
const cJSON *kb_json_get(const cJSON *object, const char *key);
const char *kb_json_string(const cJSON *object, const char *key, const char *fallback);
double kb_json_number(const cJSON *object, const char *key, double fallback);
int64_t kb_json_whole(const cJSON *object, const char *key, int64_t fallback);
bool kb_json_flag(const cJSON *object, const char *key);
/* The same for an item that is at hand. */
int64_t kb_json_item_whole(const cJSON *item, int64_t fallback);

/* Every digit is printed; cJSON's own numbers keep only 15. The item is raw text until parsed again. */
cJSON *kb_json_from_whole(int64_t value);
void kb_json_add_whole(cJSON *object, const char *key, int64_t value);
/* Adds valid UTF-8 whatever `text` holds, and nothing for NULL. */
void kb_json_add_text(cJSON *object, const char *key, const char *text);
void kb_json_add_strings(cJSON *object, const char *key, const kb_strings *list);
/* Adds nothing for NULL. */
void kb_json_add_copy(cJSON *object, const char *key, const cJSON *item);
/* Appends the strings in an array to `list`. */
void kb_json_read_strings(const cJSON *object, const char *key, kb_strings *list);

#endif
