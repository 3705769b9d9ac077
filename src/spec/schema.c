#include "spec/schema.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "registry.h"
#include "spec/field_schema.h"
#include "spec/keys.h"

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
    cJSON *schema = kb_schema_of("{'description': 'the kind of kernel; a list sweeps it', 'anyOf': ["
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
            cJSON_AddItemToObject(properties, field->name, kb_schema_of("{'anyOf': []}"));
        }
        cJSON_AddItemToArray(
            member(member(properties, field->name), "anyOf"),
            kb_schema_of("{'$ref': '#/definitions/family.%s/properties/%s'}", family->name, field->name));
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
    define(definitions, "family", family, kb_family_schema(family));
    define(definitions, "names", family,
           kb_schema_of("{'type': 'object', 'required': ['family'], 'properties': {'family': "
                        "{'anyOf': [{'const': '%s'}, {'type': 'array', 'contains': {'const': '%s'}}]}}}",
                        name, name));
    define(definitions, "inherits", family,
           kb_schema_of("{'if': {'type': 'array'}, 'then': {'items': {'$ref': '#/definitions/inherits.%s'}}, "
                        "'else': {'if': {'$ref': '#/definitions/sets_family'}, "
                        "'else': {'$ref': '#/definitions/family.%s'}}}",
                        name, name));
    cJSON_AddItemToArray(
        member(member(definitions, "problem"), "allOf"),
        kb_schema_of(
            "{'if': {'$ref': '#/definitions/names.%s'}, 'then': {'$ref': '#/definitions/family.%s'}}", name,
            name));
    cJSON_AddItemToArray(
        member(member(definitions, "spec"), "allOf"),
        kb_schema_of("{'if': {'required': ['defaults'], 'properties': {'defaults': "
                     "{'$ref': '#/definitions/names.%s'}}}, "
                     "'then': {'properties': {'problems': {'$ref': '#/definitions/inherits.%s'}}}}",
                     name, name));
    add_default_keys(member(member(definitions, "any_fields"), "properties"), family);
}

cJSON *kb_spec_schema(void) {
    cJSON *schema = kb_must(cJSON_Parse(kb_schema_text("spec_frame")));
    cJSON *definitions = member(schema, "definitions");
    cJSON_AddItemToObject(definitions, "family", family_key_schema());
    cJSON_AddItemToObject(definitions, "any_fields", kb_problem_schema());
    for (int i = 0; i < kb_family_count(); i++) {
        add_family(definitions, kb_family_at(i));
    }
    return schema;
}
