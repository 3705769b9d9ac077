/* Takes typed values out of stored JSON. The first value that is missing or of the wrong type sets the
 * error, and reading carries on with blanks, so that a caller checks once. null counts as absent. */
#ifndef KB_BASE_JSON_READER_H
#define KB_BASE_JSON_READER_H

#include <cjson/cJSON.h>

#include "base/text.h"

typedef struct kb_json_reader {
    kb_error *error;
    bool failed;
} kb_json_reader;

/* `text` has `size` bytes and then a NUL. Whole numbers too long for a double keep their digits, for
 * kb_put_tree. NULL on failure. */
cJSON *kb_json_parse(const char *text, size_t size, kb_error *error);

/* Sets `"KEY" PROBLEM`, unless there is an error already. */
void kb_take_fail(kb_json_reader *reader, const char *key, const char *problem);
/* Fails unless the key is there. */
void kb_take_require(kb_json_reader *reader, const cJSON *object, const char *key);

/* `type` is cJSON_Object or cJSON_Array. The first borrows the item, and the second detaches it. */
cJSON *kb_take_view(kb_json_reader *reader, const cJSON *object, const char *key, int type);
cJSON *kb_take_tree(kb_json_reader *reader, cJSON *object, const char *key, int type);

/* Allocated, or NULL. */
char *kb_take_text(kb_json_reader *reader, const cJSON *object, const char *key);
/* The index of a required word among `count` that `name_of` gives; 0 on failure. */
int kb_take_word(kb_json_reader *reader, const cJSON *object, const char *key, const char *(*name_of)(int),
                 int count);
bool kb_take_flag(kb_json_reader *reader, const cJSON *object, const char *key);
/* No number in a report is negative. The largest double stands for infinity. */
double kb_take_number(kb_json_reader *reader, const cJSON *object, const char *key, double fallback);
size_t kb_take_count(kb_json_reader *reader, const cJSON *object, const char *key, size_t fallback);
/* Allocated, or NULL if there are none. */
double *kb_take_numbers(kb_json_reader *reader, const cJSON *object, const char *key, size_t *count);
void kb_take_strings(kb_json_reader *reader, const cJSON *object, const char *key, kb_strings *list);

#endif
