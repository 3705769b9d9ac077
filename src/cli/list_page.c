#include "cli/list_page.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "format/table.h"

static void set_member(kb_row *row, size_t column, const cJSON *object, const char *key) {
    kb_row_set(row, column, KB_TONE_PLAIN, kb_json_string(object, key, NULL));
}

static void set_and_free(kb_row *row, size_t column, char *text) {
    kb_row_set(row, column, KB_TONE_PLAIN, text);
    free(text);
}

static void print_variants(kb_page *page, const cJSON *family) {
    static const kb_column columns[] = {
        {"variant", false}, {"needs", false}, {"here", false}, {"from", false}};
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
    static const kb_column columns[] = {
        {"field", false}, {"default", false}, {"values", false}, {"role", false}, {"meaning", false}};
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
        {"tensor", false}, {"type", false}, {"shape", false}, {"access", false}};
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
    static const kb_column columns[] = {{"config", false}, {"cases", true}, {"description", false}};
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
