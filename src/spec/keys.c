#include "spec/keys.h"

#include <inttypes.h>
#include <string.h>

#include "base/words.h"
#include "registry.h"
#include "spec/field.h"

static const char *const cache_words[] = {"hot", "cold", NULL};

/* In the order of their keys. The last three hold text, so only their names and help count. */
static const kb_field common_fields[KB_ALL_KEYS - KB_MAX_FIELDS] = {
    {"threads", KB_FIELD_INT, "1", .min = 1, .max = KB_MAX_THREADS,
     .help = "threads that a kernel may use; all is one per physical core"},
    {"cache", KB_FIELD_WORD, "hot", .words = cache_words,
     .help = "cold: each timed call finds its tensors in main memory"},
    {"count", KB_FIELD_REAL, "1", .help = "the weight in the spec's total time; not part of the id"},
    {"name", .fallback = "none", .help = "a label for reports; not part of the id"},
    {"inputs", .fallback = "none", .help = ".npy files that replace generated tensors: inputs.TENSOR=PATH"},
    {"expect", .fallback = "none", .help = ".npy files that the reference must match: expect.TENSOR=PATH"},
};

void kb_family_names(kb_strings *names) {
    for (int i = 0; i < kb_family_count(); i++) {
        kb_strings_add(names, kb_family_at(i)->name);
    }
}

const kb_family *kb_family_named(const char *text) {
    for (int i = 0; i < kb_family_count(); i++) {
        if (kb_word_is(text, kb_family_at(i)->name)) {
            return kb_family_at(i);
        }
    }
    return NULL;
}

bool kb_family_parse(const char *text, const kb_family **family, kb_error *error) {
    *family = kb_family_named(text);
    if (*family) {
        return true;
    }
    kb_strings valid = {0};
    kb_family_names(&valid);
    kb_fail_unknown(error, "family", text, &valid);
    const kb_error unknown = *error;
    return KB_FAIL(error, unknown.exit, "%s; " KB_PLUGIN_FAMILY_HINT, unknown.message);
}

char *kb_family_example(const kb_family *family) {
    kb_text text;
    FILE *out = kb_text_open(&text);
    fprintf(out, "%s:", family->name);
    /* Sizes differ, so that the shapes show which is which, and shrink, so that a filter fits its image. */
    int size = 128;
    const char *separator = "";
    for (int i = 0; i < family->field_count; i++) {
        const kb_field *field = &family->fields[i];
        if (field->fallback) {
            continue;
        }
        if (field->words) {
            fprintf(out, "%s%s=%s", separator, field->name, field->words[0]);
        } else if (field->edge_values) {
            fprintf(out, "%s%s=%.*s", separator, field->name, (int)strcspn(field->edge_values, " "),
                    field->edge_values);
        } else if (field->type == KB_FIELD_BOOL) {
            fprintf(out, "%s%s=false", separator, field->name);
        } else {
            const int64_t value =
                field->type == KB_FIELD_INT ? kb_max(field->min, kb_min(size, field->max)) : size;
            fprintf(out, "%s%s=%" PRId64, separator, field->name, value);
            size = (size + 1) / 2;
        }
        separator = ",";
    }
    return kb_text_close(&text);
}

const kb_field *kb_key_field(const kb_family *family, int key) {
    if (key >= KB_MAX_FIELDS) {
        return &common_fields[key - KB_MAX_FIELDS];
    }
    return key < family->field_count ? &family->fields[key] : NULL;
}

int kb_key_find(const kb_family *family, const char *text) {
    kb_span span = kb_trim(text);
    for (int key = 0; key < KB_ALL_KEYS; key++) {
        const kb_field *field = kb_key_field(family, key);
        if (field && kb_span_is(span, field->name)) {
            return key;
        }
    }
    return -1;
}

static void add_names(const kb_family *family, int key_limit, kb_strings *names) {
    for (int key = 0; key < key_limit; key++) {
        const kb_field *field = kb_key_field(family, key);
        if (field) {
            kb_strings_add_once(names, field->name);
        }
    }
}

void kb_key_names(const kb_family *family, kb_strings *names) {
    add_names(family, KB_ALL_KEYS, names);
}

static bool parse_threads(const kb_field *field, const char *text, kb_value *value, kb_error *error) {
    if (kb_word_is(text, "all")) {
        value->whole = KB_THREADS_ALL;
        return true;
    }
    return kb_field_parse(field, text, value, error) ||
           KB_FAIL(error, KB_EXIT_USAGE, "expected a whole number from 1 to %d or \"all\", but got \"%.80s\"",
                   KB_MAX_THREADS, text);
}

/* Within f32's range, so that totals stay finite, but not rounded to it. */
static bool parse_count(const kb_field *field, const char *text, kb_value *value, kb_error *error) {
    if (!kb_field_parse(field, text, value, error)) {
        return false;
    }
    if (value->real < 0) {
        return KB_FAIL(error, KB_EXIT_USAGE, "%.80s is negative: the least allowed is 0", text);
    }
    return value->real == 0 || kb_parse_real(text, &value->real, error);
}

bool kb_key_parse(const kb_family *family, int key, const char *text, kb_value *value, kb_error *error) {
    const kb_field *field = kb_key_field(family, key);
    switch (key) {
    case KB_KEY_THREADS:
        return parse_threads(field, text, value, error);
    case KB_KEY_COUNT:
        return parse_count(field, text, value, error);
    default:
        return kb_field_parse(field, text, value, error);
    }
}

static bool parse_copy(const kb_family *family, const char *source, kb_choice *choice, kb_error *error) {
    *choice = (kb_choice){.kind = KB_CHOICE_COPY, .source = kb_key_find(family, source)};
    if (choice->source >= 0 && choice->source < KB_VALUE_KEYS) {
        return true;
    }
    kb_strings valid = {0};
    add_names(family, KB_VALUE_KEYS, &valid);
    return kb_fail_unknown(error, "field to copy", source, &valid);
}

bool kb_choice_parse(const kb_family *family, int key, const char *text, kb_choice *choice, kb_error *error) {
    const kb_field *field = kb_key_field(family, key);
    kb_span span = kb_trim(text);
    if (span.start[0] == '=') {
        return parse_copy(family, span.start + 1, choice, error);
    }
    if (kb_span_is(span, "null") || (field->derive && kb_span_is(span, field->fallback))) {
        *choice = (kb_choice){.kind = KB_CHOICE_DEFAULT};
        return true;
    }
    *choice = (kb_choice){.kind = KB_CHOICE_VALUE};
    return kb_key_parse(family, key, text, &choice->value, error);
}
