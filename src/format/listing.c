#include "format/listing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "family/calls.h"
#include "family/registry.h"
#include "format/table.h"
#include "kbench/dtype.h"
#include "machine/isa.h"
#include "spec/keys.h"
#include "spec/spec.h"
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
    for (const kb_embedded_file *config = kb_shipped_configs; config->name; config++) {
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

static void set_member(kb_row *row, size_t column, const cJSON *object, const char *key) {
    kb_row_set(row, column, KB_TONE_PLAIN, kb_json_string(object, key, NULL));
}

static void set_and_free(kb_row *row, size_t column, char *text) {
    kb_row_set(row, column, KB_TONE_PLAIN, text);
    free(text);
}

static void print_variants(kb_page *page, const cJSON *family) {
    static const kb_column columns[] = {
        {.title = "variant"}, {.title = "needs"}, {.title = "here"}, {.title = "from"}};
    kb_table table = {.columns = columns, .column_count = KB_COUNT(columns)};
    const cJSON *variants = kb_json_get(family, "variants"), *variant = NULL;
    cJSON_ArrayForEach (variant, variants) {
        kb_row *row = kb_table_add_row(&table);
        bool usable = kb_json_flag(variant, "usable");
        set_member(row, 0, variant, "name");
        set_member(row, 1, variant, "isa");
        kb_row_set(row, 2, usable ? KB_TONE_GOOD : KB_TONE_FAINT,
                   kb_json_string(variant, "reason", "usable"));
        set_member(row, 3, variant, "library");
    }
    kb_table_finish(&table, page);
}

static char *values_text(const cJSON *field) {
    const char *type = kb_json_string(field, "type", "");
    kb_strings parts = {0};
    if (kb_json_get(field, "min")) {
        double least = kb_json_number(field, "min", 0);
        char *range = kb_json_get(field, "max")
                          ? kb_format("%.0f to %.0f", least, kb_json_number(field, "max", 0))
                          : kb_format("%.0f or more", least);
        kb_strings_add(&parts, range);
        free(range);
    }
    kb_json_read_strings(field, "words", &parts);
    if (parts.count == 0) {
        kb_strings_add(&parts, strcmp(type, "boolean") == 0 ? "false, true" : type);
    }
    char *text = kb_strings_join(&parts, ", ");
    kb_strings_free(&parts);
    return text;
}

static void print_fields(kb_page *page, const char *heading, const cJSON *fields) {
    static const kb_column columns[] = {{.title = "field"},
                                        {.title = "default"},
                                        {.title = "values"},
                                        {.title = "role"},
                                        {.title = "meaning"}};
    kb_table table = {.columns = columns, .column_count = KB_COUNT(columns)};
    const cJSON *field = NULL;
    kb_page_heading(page, "%s", heading);
    cJSON_ArrayForEach (field, fields) {
        kb_row *row = kb_table_add_row(&table);
        set_member(row, 0, field, "name");
        kb_row_set(row, 1, KB_TONE_PLAIN,
                   kb_json_string(field, "default", kb_json_flag(field, "required") ? "required" : "none"));
        set_and_free(row, 2, values_text(field));
        set_member(row, 3, field, "role");
        set_member(row, 4, field, "help");
    }
    kb_table_finish(&table, page);
}

static char *shape_text(const cJSON *shape) {
    kb_text text;
    FILE *out = kb_text_open(&text);
    const cJSON *length = NULL;
    fputc('(', out);
    cJSON_ArrayForEach (length, shape) {
        fprintf(out, "%.0f%s", length->valuedouble, length->next ? ", " : "");
    }
    fputc(')', out);
    return kb_text_close(&text);
}

static void print_tensors(kb_page *page, const cJSON *family) {
    static const kb_column columns[] = {
        {.title = "tensor"}, {.title = "type"}, {.title = "shape"}, {.title = "access"}};
    kb_table table = {.columns = columns, .column_count = KB_COUNT(columns)};
    const cJSON *tensors = kb_json_get(family, "tensors"), *tensor = NULL;
    if (tensors) {
        kb_page_heading(page, "Tensors of %s", kb_json_string(family, "example", ""));
    }
    cJSON_ArrayForEach (tensor, tensors) {
        kb_row *row = kb_table_add_row(&table);
        set_member(row, 0, tensor, "name");
        set_member(row, 1, tensor, "type");
        set_and_free(row, 2, shape_text(kb_json_get(tensor, "shape")));
        set_member(row, 3, tensor, "access");
    }
    kb_table_finish(&table, page);
}

static void print_title(kb_page *page, const cJSON *family) {
    kb_page_heading(page, "%s - %s", kb_json_string(family, "name", ""),
                    kb_json_string(family, "summary", ""));
}

void kb_print_families(const cJSON *families) {
    kb_page page = kb_page_start(stdout, false);
    const cJSON *family = NULL;
    cJSON_ArrayForEach (family, families) {
        print_title(&page, family);
        print_fields(&page, "Fields", kb_json_get(family, "fields"));
        print_fields(&page, "Fields of every family", kb_json_get(family, "common_fields"));
        print_tensors(&page, family);
        kb_page_heading(&page, "Variants");
        print_variants(&page, family);
    }
}

static void print_configs(kb_page *page, const cJSON *configs) {
    static const kb_column columns[] = {
        {.title = "config"}, {.title = "cases", .numeric = true}, {.title = "description"}};
    kb_table table = {.columns = columns, .column_count = KB_COUNT(columns)};
    const cJSON *config = NULL;
    kb_page_heading(page, "Shipped configs");
    cJSON_ArrayForEach (config, configs) {
        kb_row *row = kb_table_add_row(&table);
        set_member(row, 0, config, "name");
        kb_row_set_count(row, 1, KB_TONE_PLAIN, (size_t)kb_json_whole(config, "cases", 0), true);
        set_member(row, 2, config, "description");
    }
    kb_table_finish(&table, page);
}

void kb_print_overview(const cJSON *families, const cJSON *configs) {
    kb_page page = kb_page_start(stdout, false);
    const cJSON *family = NULL;
    cJSON_ArrayForEach (family, families) {
        print_title(&page, family);
        print_variants(&page, family);
    }
    print_configs(&page, configs);
    kb_page_gap(&page);
    kb_page_line(&page, KB_TONE_FAINT,
                 "`kbench list FAMILY` shows a family's fields, and `kbench list SPEC` its cases.");
    /* Last, where it is still on the screen. */
    cJSON_ArrayForEach (family, families) {
        if (kb_json_get(family, "library")) {
            kb_page_line(&page, KB_TONE_PLAIN, "%s brings the family %s.",
                         kb_json_string(family, "library", ""), kb_json_string(family, "name", ""));
        }
    }
}
