/* Streams JSON, since a sweep's report is too large to build as a tree, and cJSON rounds numbers.
 * `key` is NULL for the elements of an array. Absent values (NULL, NAN) are left out with their key. */
#ifndef KB_BASE_JSON_WRITER_H
#define KB_BASE_JSON_WRITER_H

#include <cjson/cJSON.h>

#include "base/text.h"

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
