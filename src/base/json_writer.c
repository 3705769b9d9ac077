#include "base/json_writer.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/units.h"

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
