#include "base/json.h"

#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/units.h"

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

kb_interval kb_json_ratio(const cJSON *object) {
    return (kb_interval){kb_json_number(object, "ratio", NAN), kb_json_number(object, "low", NAN),
                         kb_json_number(object, "high", NAN)};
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

cJSON *kb_json_append_object(cJSON *array) {
    cJSON *object = kb_must(cJSON_CreateObject());
    cJSON_AddItemToArray(array, object);
    return object;
}

void kb_json_add_ratio(cJSON *object, kb_interval ratio) {
    if (!isnan(ratio.middle)) {
        cJSON_AddNumberToObject(object, "ratio", ratio.middle);
        cJSON_AddNumberToObject(object, "low", ratio.low);
        cJSON_AddNumberToObject(object, "high", ratio.high);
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

/* The start of the next number in valid JSON, from a place outside any string. */
static const char *next_number(const char *at) {
    for (bool quoted = false; *at && (quoted || (*at != '-' && !isdigit((unsigned char)*at))); at++) {
        if (*at == '"') {
            quoted = !quoted;
        } else if (*at == '\\' && at[1]) {
            at++;
        }
    }
    return at;
}

/* Walks the tree and the text in step. A 64-bit seed would otherwise come back as another one. */
static const char *keep_long_digits(cJSON *item, const char *at) {
    if (cJSON_IsNumber(item)) {
        at = next_number(at);
        size_t length = strspn(at, "0123456789+-.eE"), sign = *at == '-';
        if (fabs(item->valuedouble) >= 0x1p53 && at[sign] != '0' &&
            sign + strspn(at + sign, "0123456789") == length) {
            item->valuestring = kb_must(strndup(at, length));
        }
        return at + length;
    }
    for (cJSON *child = item->child; child; child = child->next) {
        at = keep_long_digits(child, at);
    }
    return at;
}

cJSON *kb_json_parse(const char *text, size_t size, kb_error *error) {
    const char *end = text + strlen(text);
    cJSON *root = end == text + size ? cJSON_ParseWithOpts(text, &end, true) : NULL;
    if (root) {
        keep_long_digits(root, text);
        return root;
    }
    size_t line = 1;
    for (const char *at = text; at < end; at++) {
        line += *at == '\n';
    }
    if (strspn(text, " \t\r\n") == size) {
        kb_error_set(error, KB_EXIT_USAGE, "the file is empty");
    } else {
        kb_error_set(error, KB_EXIT_USAGE,
                     "line %zu: not valid JSON; the file is damaged, cut short, or not a JSON report", line);
    }
    return NULL;
}

void kb_take_fail(kb_json_reader *reader, const char *key, const char *problem) {
    if (!reader->failed) {
        kb_error_set(reader->error, KB_EXIT_USAGE, "\"%s\" %s", key, problem);
    }
    reader->failed = true;
}

static cJSON *member(const cJSON *object, const char *key) {
    cJSON *item = cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
    return cJSON_IsNull(item) ? NULL : item;
}

static cJSON *typed(kb_json_reader *reader, const cJSON *object, const char *key, int types,
                    const char *problem) {
    cJSON *item = member(object, key);
    if (item && !(item->type & types)) {
        kb_take_fail(reader, key, problem);
        return NULL;
    }
    return item;
}

void kb_take_require(kb_json_reader *reader, const cJSON *object, const char *key) {
    if (!member(object, key)) {
        kb_take_fail(reader, key, "is missing");
    }
}

cJSON *kb_take_view(kb_json_reader *reader, const cJSON *object, const char *key, int type) {
    return typed(reader, object, key, type, type == cJSON_Array ? "must be a list" : "must be an object");
}

cJSON *kb_take_tree(kb_json_reader *reader, cJSON *object, const char *key, int type) {
    cJSON *item = kb_take_view(reader, object, key, type);
    return item ? cJSON_DetachItemViaPointer(object, item) : NULL;
}

char *kb_take_text(kb_json_reader *reader, const cJSON *object, const char *key) {
    const cJSON *item = typed(reader, object, key, cJSON_String, "must be a string");
    return item ? kb_copy(item->valuestring) : NULL;
}

int kb_take_word(kb_json_reader *reader, const cJSON *object, const char *key, const char *(*name_of)(int),
                 int count) {
    kb_take_require(reader, object, key);
    const cJSON *item = typed(reader, object, key, cJSON_String, "must be a string");
    if (!item) {
        return 0;
    }
    for (int i = 0; i < count; i++) {
        if (strcmp(item->valuestring, name_of(i)) == 0) {
            return i;
        }
    }
    char *problem = kb_format("has the unknown value \"%.80s\"", item->valuestring);
    kb_take_fail(reader, key, problem);
    free(problem);
    return 0;
}

bool kb_take_flag(kb_json_reader *reader, const cJSON *object, const char *key) {
    return cJSON_IsTrue(typed(reader, object, key, cJSON_True | cJSON_False, "must be true or false"));
}

static double number_of(kb_json_reader *reader, const cJSON *item, const char *key) {
    if (!cJSON_IsNumber(item) || item->valuedouble < 0) {
        kb_take_fail(reader, key, "holds something other than a number of at least 0");
        return 0;
    }
    return item->valuedouble == DBL_MAX ? INFINITY : fabs(item->valuedouble);
}

double kb_take_number(kb_json_reader *reader, const cJSON *object, const char *key, double fallback) {
    const cJSON *item = member(object, key);
    return item ? number_of(reader, item, key) : fallback;
}

size_t kb_take_count(kb_json_reader *reader, const cJSON *object, const char *key, size_t fallback) {
    double value = kb_take_number(reader, object, key, (double)fallback);
    if (value >= 0x1p53 || value != floor(value)) {
        kb_take_fail(reader, key, "must be a whole number under 2^53");
        return 0;
    }
    return (size_t)value;
}

double *kb_take_numbers(kb_json_reader *reader, const cJSON *object, const char *key, size_t *count) {
    const cJSON *list = kb_take_view(reader, object, key, cJSON_Array), *item = NULL;
    double *values = NULL;
    *count = 0;
    cJSON_ArrayForEach (item, list) {
        KB_APPEND(values, *count, number_of(reader, item, key));
    }
    return values;
}

void kb_take_strings(kb_json_reader *reader, const cJSON *object, const char *key, kb_strings *list) {
    const cJSON *array = kb_take_view(reader, object, key, cJSON_Array), *item = NULL;
    cJSON_ArrayForEach (item, array) {
        if (cJSON_IsString(item)) {
            kb_strings_add(list, item->valuestring);
        } else {
            kb_take_fail(reader, key, "must be a list of strings");
        }
    }
}

static bool is_plain(const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < 0x20 || *at >= 0x7f || *at == '"' || *at == '\\' || *at == '#') {
            return false;
        }
    }
    return true;
}

static void write_string(FILE *out, const char *text) {
    fputc_unlocked('"', out);
    if (is_plain(text)) {
        fputs_unlocked(text, out);
    } else {
        char *escaped = kb_json_escaped(text);
        fputs_unlocked(escaped, out);
        free(escaped);
    }
    fputc_unlocked('"', out);
}

static void start_value(kb_json_writer *json, const char *key) {
    bool own_line = json->depth > 0 && json->depth <= json->line_depth;
    if (json->needs_comma) {
        fputs_unlocked(own_line ? "," : ", ", json->out);
    }
    if (own_line) {
        fprintf(json->out, "\n%*s", 2 * json->depth, "");
    }
    if (key) {
        write_string(json->out, key);
        fputs_unlocked(": ", json->out);
    }
    json->needs_comma = true;
}

static void put_raw(kb_json_writer *json, const char *key, const char *text) {
    start_value(json, key);
    fputs_unlocked(text, json->out);
}

void kb_put_open(kb_json_writer *json, const char *key, char bracket) {
    start_value(json, key);
    fputc_unlocked(bracket, json->out);
    json->depth++;
    json->needs_comma = false;
}

void kb_put_close(kb_json_writer *json, char bracket) {
    json->depth--;
    if (json->needs_comma && json->depth < json->line_depth) {
        fprintf(json->out, "\n%*s", 2 * json->depth, "");
    }
    fputc_unlocked(bracket, json->out);
    json->needs_comma = true;
}

void kb_put_text(kb_json_writer *json, const char *key, const char *text) {
    if (text) {
        start_value(json, key);
        write_string(json->out, text);
    }
}

void kb_put_number(kb_json_writer *json, const char *key, double value) {
    if (!isnan(value)) {
        put_raw(json, key, kb_show_exact(isinf(value) ? copysign(DBL_MAX, value) : value).text);
    }
}

void kb_put_flag(kb_json_writer *json, const char *key, bool value) {
    put_raw(json, key, value ? "true" : "false");
}

void kb_put_strings(kb_json_writer *json, const char *key, const kb_strings *list) {
    kb_put_open(json, key, '[');
    for (size_t i = 0; i < list->count; i++) {
        kb_put_text(json, NULL, list->items[i]);
    }
    kb_put_close(json, ']');
}

void kb_put_numbers(kb_json_writer *json, const char *key, const double *values, size_t count) {
    kb_put_open(json, key, '[');
    for (size_t i = 0; i < count; i++) {
        kb_put_number(json, NULL, values[i]);
    }
    kb_put_close(json, ']');
}

void kb_put_tree(kb_json_writer *json, const char *key, const cJSON *item) {
    if (!item) {
        return;
    }
    if (cJSON_IsObject(item) || cJSON_IsArray(item)) {
        bool object = cJSON_IsObject(item);
        kb_put_open(json, key, object ? '{' : '[');
        for (const cJSON *child = item->child; child; child = child->next) {
            kb_put_tree(json, object ? child->string : NULL, child);
        }
        kb_put_close(json, object ? '}' : ']');
    } else if (cJSON_IsString(item)) {
        kb_put_text(json, key, item->valuestring);
    } else if (item->valuestring) {
        put_raw(json, key, item->valuestring);
    } else if (cJSON_IsNumber(item)) {
        kb_put_number(json, key, item->valuedouble);
    } else {
        put_raw(json, key, cJSON_IsTrue(item) ? "true" : cJSON_IsFalse(item) ? "false" : "null");
    }
}

char *kb_json_line(const cJSON *item) {
    kb_text line;
    kb_json_writer json = {.out = kb_text_open(&line)};
    kb_put_tree(&json, NULL, item);
    return kb_text_close(&line);
}
