/* The JSON Schema of specs: spec_frame.json, with definitions made from the families' tables of fields. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "spec/keys.h"
#include "spec/spec.h"

/* The hand-written parts, which the build embeds. */
extern const kb_embedded_file kb_schema_files[];

/* Parses a small schema that is written with ' for ". Whatever it formats must need no escapes. */
KB_PRINTF(1) static cJSON *schema_of(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = kb_vformat(format, arguments);
    va_end(arguments);
    for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\'')) {
        *quote = '"';
    }
    cJSON *schema = kb_must(cJSON_Parse(text));
    free(text);
    return schema;
}

/* A regular expression for any one of `words`, which it frees. */
static char *any_of(kb_strings *words) {
    kb_text text;
    FILE *out = kb_text_open(&text);
    for (size_t i = 0; i < words->count; i++) {
        fputc(i ? '|' : '(', out);
        for (const char *at = words->items[i]; *at; at++) {
            fprintf(out, "%s%c", strchr("^$\\.*+?()[]{}|", *at) ? "\\" : "", *at);
        }
    }
    fputc(')', out);
    kb_strings_free(words);
    return kb_text_close(&text);
}

/* Takes over `pattern`. */
static cJSON *text_matching(char *pattern) {
    cJSON *schema = schema_of("{'type': 'string'}");
    kb_json_add_text(schema, "pattern", pattern);
    free(pattern);
    return schema;
}

static kb_strings words_of(const kb_field *field) {
    kb_strings words = {0};
    for (const char *const *word = field->words; word && *word; word++) {
        kb_strings_add(&words, *word);
    }
    return words;
}

/* The values that are plain words, which an editor then offers. NULL if there are none. */
static cJSON *word_schema(const kb_field *field, int key) {
    kb_strings words = words_of(field);
    if (field->type == KB_FIELD_CHAIN) {
        kb_strings_add_once(&words, "none");
    }
    if (field->derive || key == KB_KEY_THREADS) {
        kb_strings_add_once(&words, field->derive ? field->fallback : "all");
    }
    cJSON *schema = words.count ? schema_of("{}") : NULL;
    if (schema) {
        kb_json_add_strings(schema, "enum", &words);
    }
    kb_strings_free(&words);
    return schema;
}

static cJSON *chain_schema(const kb_field *field) {
    kb_strings words = words_of(field);
    char *word = any_of(&words);
    cJSON *schema = text_matching(kb_format("^%s(\\+%s){1,%d}$", word, word, KB_MAX_CHAIN - 1));
    free(word);
    return schema;
}

static cJSON *number_schema(const kb_field *field, int key) {
    cJSON *schema = schema_of("{'type': '%s'}", field->type == KB_FIELD_REAL ? "number" : "integer");
    if (field->type != KB_FIELD_REAL || key == KB_KEY_COUNT) {
        kb_json_add_whole(schema, "minimum", field->type == KB_FIELD_INT ? field->min : 0);
    }
    /* Most validators hold numbers as doubles, and no size that fits in memory comes near the end of those.
     */
    if (field->type == KB_FIELD_INT && field->max < (int64_t)1 << 53) {
        kb_json_add_whole(schema, "maximum", field->max);
    }
    return schema;
}

static void add_values(cJSON *choices, const kb_field *field, int key) {
    cJSON_AddItemToArray(choices, word_schema(field, key));
    if (field->type == KB_FIELD_BOOL) {
        cJSON_AddItemToArray(choices, schema_of("{'type': 'boolean'}"));
    } else if (field->type == KB_FIELD_CHAIN) {
        cJSON_AddItemToArray(choices, chain_schema(field));
    } else if (field->type != KB_FIELD_WORD) {
        cJSON_AddItemToArray(choices, number_schema(field, key));
        cJSON_AddItemToArray(choices, schema_of("{'$ref': '#/definitions/%s'}",
                                                field->type == KB_FIELD_REAL ? "range" : "whole_range"));
    }
    if (field->type == KB_FIELD_SHAPE) {
        cJSON_AddItemToArray(choices, text_matching(kb_format("^[0-9]+(x[0-9]+){0,%d}$", KB_MAX_RANK - 1)));
    }
}

static void add_help(cJSON *schema, const kb_field *field, int key) {
    char *help = key >= KB_VALUE_KEYS ? kb_copy(field->help)
                                      : kb_format("%s (%s%s)", *field->help ? field->help : field->name,
                                                  field->fallback ? "default: " : "required",
                                                  field->fallback ? field->fallback : "");
    kb_json_add_text(schema, "description", help);
    free(help);
}

static cJSON *key_schema(const kb_family *family, int key) {
    const kb_field *field = kb_key_field(family, key);
    cJSON *schema = schema_of("{}");
    add_help(schema, field, key);
    cJSON *choices = cJSON_AddArrayToObject(schema, "anyOf");
    if (key >= KB_VALUE_KEYS) {
        cJSON_AddItemToArray(choices, key == KB_KEY_NAME ? schema_of("{'type': ['string', 'null']}")
                                                         : schema_of("{'$ref': '#/definitions/files'}"));
        return schema;
    }
    add_values(choices, field, key);
    cJSON_AddItemToArray(choices,
                         schema_of("{'$ref': '#/definitions/family.%s/definitions/copy'}", family->name));
    cJSON_AddItemToArray(choices, schema_of("{'allOf': [{'$ref': '#/definitions/list'}], "
                                            "'items': {'$ref': '#/definitions/family.%s/properties/%s'}}",
                                            family->name, field->name));
    return schema;
}

/* "=m", or null for the default. */
static cJSON *copy_schema(const kb_family *family) {
    kb_strings names = {0};
    for (int key = 0; key < KB_VALUE_KEYS; key++) {
        if (kb_key_field(family, key)) {
            kb_strings_add(&names, kb_key_field(family, key)->name);
        }
    }
    char *name = any_of(&names), *pattern = kb_format("^=%s$", name);
    cJSON *schema = schema_of("{'type': ['string', 'null']}");
    kb_json_add_text(schema, "pattern", pattern);
    free(pattern);
    free(name);
    return schema;
}

/* A closed object with "family", which is all that it has so far. */
static cJSON *problem_schema(void) {
    return schema_of("{'type': 'object', 'properties': {'family': {'$ref': '#/definitions/family'}}, "
                     "'patternProperties': {'^(\\\\$schema|description|comment)$': true}, "
                     "'additionalProperties': false}");
}

static cJSON *family_schema(const kb_family *family) {
    cJSON *schema = problem_schema();
    kb_json_add_text(schema, "description", family->summary);
    for (int key = 0; key < KB_ALL_KEYS; key++) {
        const kb_field *field = kb_key_field(family, key);
        if (field) {
            cJSON_AddItemToObject(cJSON_GetObjectItem(schema, "properties"), field->name,
                                  key_schema(family, key));
        }
    }
    cJSON_AddItemToObject(cJSON_AddObjectToObject(schema, "definitions"), "copy", copy_schema(family));
    return schema;
}

const char *kb_schema_text(const char *name) {
    const kb_embedded_file *file = kb_schema_files;
    while (file->name && strcmp(file->name, name) != 0) {
        file++;
    }
    return (const char *)file->bytes;
}

static cJSON *member(cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static cJSON *family_key_schema(void) {
    cJSON *schema = schema_of("{'description': 'the kind of kernel; a list sweeps it', 'anyOf': ["
                              "{'type': 'null'}, {'type': 'array', 'minItems': 1, 'items': {}}, {}]}");
    kb_strings names = {0};
    kb_family_names(&names);
    cJSON *list = member(schema, "anyOf")->child->next;
    kb_json_add_strings(member(list, "items"), "enum", &names);
    kb_json_add_strings(list->next, "enum", &names);
    kb_strings_free(&names);
    return schema;
}

/* A key of `defaults` may take whatever some family takes under that name. */
static void add_default_keys(cJSON *properties, const kb_family *family) {
    for (int key = 0; key < KB_ALL_KEYS; key++) {
        const kb_field *field = kb_key_field(family, key);
        if (!field) {
            continue;
        }
        if (!member(properties, field->name)) {
            cJSON_AddItemToObject(properties, field->name, schema_of("{'anyOf': []}"));
        }
        cJSON_AddItemToArray(
            member(member(properties, field->name), "anyOf"),
            schema_of("{'$ref': '#/definitions/family.%s/properties/%s'}", family->name, field->name));
    }
}

/* Stores `schema` as the definition KIND.FAMILY. */
static void define(cJSON *definitions, const char *kind, const kb_family *family, cJSON *schema) {
    char *key = kb_format("%s.%s", kind, family->name);
    cJSON_AddItemToObject(definitions, key, schema);
    free(key);
}

/* A problem follows the family that it names, or else the one that `defaults` names. */
static void add_family(cJSON *definitions, const kb_family *family) {
    const char *name = family->name;
    define(definitions, "family", family, family_schema(family));
    define(definitions, "names", family,
           schema_of("{'type': 'object', 'required': ['family'], 'properties': {'family': "
                     "{'anyOf': [{'const': '%s'}, {'type': 'array', 'contains': {'const': '%s'}}]}}}",
                     name, name));
    define(definitions, "inherits", family,
           schema_of("{'if': {'type': 'array'}, 'then': {'items': {'$ref': '#/definitions/inherits.%s'}}, "
                     "'else': {'if': {'$ref': '#/definitions/sets_family'}, "
                     "'else': {'$ref': '#/definitions/family.%s'}}}",
                     name, name));
    cJSON_AddItemToArray(
        member(member(definitions, "problem"), "allOf"),
        schema_of("{'if': {'$ref': '#/definitions/names.%s'}, 'then': {'$ref': '#/definitions/family.%s'}}",
                  name, name));
    cJSON_AddItemToArray(
        member(member(definitions, "spec"), "allOf"),
        schema_of("{'if': {'required': ['defaults'], 'properties': {'defaults': "
                  "{'$ref': '#/definitions/names.%s'}}}, "
                  "'then': {'properties': {'problems': {'$ref': '#/definitions/inherits.%s'}}}}",
                  name, name));
    add_default_keys(member(member(definitions, "any_fields"), "properties"), family);
}

cJSON *kb_spec_schema(void) {
    cJSON *schema = kb_must(cJSON_Parse(kb_schema_text("spec_frame")));
    cJSON *definitions = member(schema, "definitions");
    cJSON_AddItemToObject(definitions, "family", family_key_schema());
    cJSON_AddItemToObject(definitions, "any_fields", problem_schema());
    for (int i = 0; i < kb_family_count(); i++) {
        add_family(definitions, kb_family_at(i));
    }
    return schema;
}
