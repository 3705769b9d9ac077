/* JSON in and out: helpers over cJSON's trees, a strict reader of stored files, and a streaming writer. */
#ifndef KB_BASE_JSON_H
#define KB_BASE_JSON_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/stats.h"
#include "base/text.h"

/* For JSON that kbench itself wrote. Each takes a NULL object, matches the key's case, and gives the fallback
 * for a value of another type. */
const cJSON *kb_json_get(const cJSON *object, const char *key);
const char *kb_json_string(const cJSON *object, const char *key, const char *fallback);
double kb_json_number(const cJSON *object, const char *key, double fallback);
int64_t kb_json_whole(const cJSON *object, const char *key, int64_t fallback);
bool kb_json_flag(const cJSON *object, const char *key);
/* The same for an item that is at hand. */
int64_t kb_json_item_whole(const cJSON *item, int64_t fallback);
/* What kb_json_add_ratio added, or NANs. */
kb_interval kb_json_ratio(const cJSON *object);

/* Every digit is printed; cJSON's own numbers keep only 15. The item is raw text until parsed again. */
cJSON *kb_json_from_whole(int64_t value);
void kb_json_add_whole(cJSON *object, const char *key, int64_t value);
/* Adds valid UTF-8 whatever `text` holds, and nothing for NULL. */
void kb_json_add_text(cJSON *object, const char *key, const char *text);
void kb_json_add_strings(cJSON *object, const char *key, const kb_strings *list);
/* Appends an empty object to an array, and returns it. */
cJSON *kb_json_append_object(cJSON *array);
/* Adds "ratio", "low" and "high", unless it is NAN. */
void kb_json_add_ratio(cJSON *object, kb_interval ratio);
/* Adds nothing for NULL. */
void kb_json_add_copy(cJSON *object, const char *key, const cJSON *item);
/* Appends the strings in an array to `list`. */
void kb_json_read_strings(const cJSON *object, const char *key, kb_strings *list);

/* Takes typed values out of stored JSON. The first value that is missing or of the wrong type sets the
 * error, and reading carries on with blanks, so that a caller checks once. null counts as absent. */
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

/* Streams JSON, since a sweep's report is too large to build as a tree, and cJSON rounds numbers.
 * `key` is NULL for the elements of an array. Absent values (NULL, NAN) are left out with their key. */
typedef struct kb_json_writer {
    FILE *out;
    int depth;
    int line_depth; /* values nested no deeper than this get a line each */
    bool needs_comma;
} kb_json_writer;

/* `bracket` is one of {[ and then of }]. */
void kb_put_open(kb_json_writer *json, const char *key, char bracket);
void kb_put_close(kb_json_writer *json, char bracket);

void kb_put_text(kb_json_writer *json, const char *key, const char *text);
/* An infinity becomes the largest finite double, which JSON can hold and which still compares as a number. */
void kb_put_number(kb_json_writer *json, const char *key, double value);
void kb_put_flag(kb_json_writer *json, const char *key, bool value);
void kb_put_strings(kb_json_writer *json, const char *key, const kb_strings *list);
void kb_put_numbers(kb_json_writer *json, const char *key, const double *values, size_t count);
/* A number that has a `valuestring` is written as those digits. */
void kb_put_tree(kb_json_writer *json, const char *key, const cJSON *item);

/* A tree on one line, allocated. */
char *kb_json_line(const cJSON *item);

#endif
