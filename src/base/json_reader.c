#include "base/json_reader.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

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
