#include "cli/list_families.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "dtype.h"
#include "family/calls.h"
#include "machine/isa.h"
#include "registry.h"
#include "spec/keys.h"
#include "spec/shipped.h"
#include "tensor/layout.h"

cJSON *kb_listed_variant(const char *family, const char *name, const char *isa, const char *library) {
    const kb_isa_state state = isa ? kb_isa_state_of(isa) : KB_ISA_USABLE;
    cJSON *json = kb_must(cJSON_CreateObject());
    kb_json_add_text(json, "family", family);
    kb_json_add_text(json, "name", name);
    kb_json_add_text(json, "isa", isa);
    kb_json_add_text(json, "library", library);
    cJSON_AddBoolToObject(json, "usable", state == KB_ISA_USABLE);
    kb_json_add_text(json, "reason", state == KB_ISA_USABLE ? NULL : kb_isa_state_text(state));
    return json;
}

static const char *type_name(const kb_field *field, int key) {
    static const char *const names[] = {[KB_FIELD_INT] = "integer",
                                        [KB_FIELD_REAL] = "real",
                                        [KB_FIELD_BOOL] = "boolean",
                                        [KB_FIELD_WORD] = "word",
                                        [KB_FIELD_CHAIN] = "words joined by +",
                                        [KB_FIELD_SHAPE] = "shape"};
    if (key >= KB_VALUE_KEYS) {
        return key == KB_KEY_NAME ? "text" : "files";
    }
    return names[field->type];
}

static cJSON *field_json(const kb_field *field, int key) {
    static const char *const roles[] = {
        [KB_SETTING] = "setting", [KB_AXIS] = "axis", [KB_STRIDE] = "stride", [KB_FIXED] = "fixed"};
    cJSON *json = kb_must(cJSON_CreateObject());
    kb_json_add_text(json, "name", field->name);
    kb_json_add_text(json, "type", type_name(field, key));
    kb_json_add_text(json, "role", key < KB_MAX_FIELDS ? roles[field->role] : NULL);
    cJSON_AddBoolToObject(json, "required", !field->fallback);
    kb_json_add_text(json, "default", key < KB_VALUE_KEYS ? field->fallback : NULL);
    if (key < KB_VALUE_KEYS && (field->type == KB_FIELD_INT || key == KB_KEY_COUNT)) {
        cJSON_AddNumberToObject(json, "min", (double)field->min);
    }
    if (key < KB_VALUE_KEYS && field->type == KB_FIELD_INT && field->max != INT64_MAX) {
        cJSON_AddNumberToObject(json, "max", (double)field->max);
    }
    kb_strings words = {0};
    for (const char *const *word = field->words; word && *word; word++) {
        kb_strings_add(&words, *word);
    }
    if (key == KB_KEY_THREADS) {
        kb_strings_add(&words, "all");
    }
    if (words.count > 0) {
        kb_json_add_strings(json, "words", &words);
    }
    kb_strings_free(&words);
    kb_json_add_text(json, "help", field->help);
    return json;
}

static void add_fields(cJSON *fields, const kb_family *family, int first_key, int key_limit) {
    for (int key = first_key; key < key_limit; key++) {
        cJSON_AddItemToArray(fields, field_json(kb_key_field(family, key), key));
    }
}

static cJSON *tensor_json(const kb_tensor *tensor) {
    static const char *const uses[] = {
        [KB_READ] = "read", [KB_WRITE] = "written", [KB_READ_WRITE] = "read and written"};
    cJSON *json = kb_must(cJSON_CreateObject());
    kb_json_add_text(json, "name", tensor->name);
    kb_json_add_text(json, "type", kb_dtype_name(tensor->type));
    kb_json_add_text(json, "access", uses[tensor->access]);
    cJSON *shape = cJSON_AddArrayToObject(json, "shape");
    for (int axis = 0; axis < tensor->rank; axis++) {
        cJSON_AddItemToArray(shape, cJSON_CreateNumber((double)tensor->shape[axis]));
    }
    return json;
}

/* Tensors depend on the fields, so they are shown for one example. */
static void add_example(cJSON *json, const kb_family *family) {
    char *example = kb_family_example(family);
    kb_case problem;
    kb_error unused;
    if (kb_case_parse(example, &problem, &unused)) {
        kb_tensor tensors[KB_MAX_TENSORS];
        int count = kb_family_describe(family, problem.values, tensors);
        kb_json_add_text(json, "example", example);
        cJSON *list = cJSON_AddArrayToObject(json, "tensors");
        for (int i = 0; i < count; i++) {
            const kb_tensor seen = kb_tensor_as_seen(&tensors[i]);
            cJSON_AddItemToArray(list, tensor_json(&seen));
        }
        kb_case_free(&problem);
    }
    free(example);
}

void kb_list_family(cJSON *families, const kb_family *family, const cJSON *variants) {
    cJSON *json = kb_must(cJSON_CreateObject());
    kb_json_add_text(json, "name", family->name);
    kb_json_add_text(json, "summary", family->summary);
    kb_json_add_text(json, "library",
                     kb_plugin_family_of(family) ? kb_plugin_family_of(family)->argument : NULL);
    add_fields(cJSON_AddArrayToObject(json, "fields"), family, 0, family->field_count);
    add_fields(cJSON_AddArrayToObject(json, "common_fields"), family, KB_MAX_FIELDS, KB_ALL_KEYS);
    add_example(json, family);
    cJSON *own = cJSON_AddArrayToObject(json, "variants");
    const cJSON *variant = NULL;
    cJSON_ArrayForEach (variant, variants) {
        if (strcmp(kb_json_string(variant, "family", ""), family->name) == 0) {
            cJSON_AddItemToArray(own, cJSON_Duplicate(variant, true));
        }
    }
    cJSON_AddItemToArray(families, json);
}

void kb_list_configs(cJSON *configs) {
    for (const kb_shipped_config *config = kb_shipped_configs; config->name; config++) {
        const kb_document document = kb_shipped_document(config);
        char *description = kb_document_description(&document);
        kb_cases cases = {0};
        kb_strings notes = {0};
        kb_error error;
        bool ok = kb_document_expand(&document, &cases, &notes, &error);
        cJSON *json = kb_must(cJSON_CreateObject());
        kb_json_add_text(json, "name", config->name);
        cJSON_AddNumberToObject(json, "cases", ok ? (double)cases.count : 0);
        kb_json_add_text(json, "description", ok ? description : error.message);
        cJSON_AddItemToArray(configs, json);
        kb_strings_free(&notes);
        kb_cases_free(&cases);
        free(description);
    }
}
