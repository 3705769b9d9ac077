/* The inline form of a case, FAMILY:KEY=VALUE,..., in both directions. Paths and names use %XX escapes. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/words.h"
#include "family/calls.h"
#include "spec/raw_case.h"
#include "tensor/layout.h"

/* Escapes whatever the inline form or a shell would take for syntax, and whatever a terminal can't show. */
static void print_escaped(FILE *out, const char *path) {
    char *printable = kb_printable(path);
    bool readable = strcmp(printable, path) == 0;
    free(printable);
    for (const unsigned char *byte = (const unsigned char *)path; *byte; byte++) {
        /* 0xc2 0xa0 is a no-break space, which would be trimmed. */
        bool hides = byte[0] == 0xc2 && byte[1] == 0xa0;
        if (hides) {
            fputs("%C2%A0", out);
            byte++;
        } else if (*byte >= 0x80 ? readable : isalnum(*byte) || strchr("_-+./@:=", *byte)) {
            fputc(*byte, out);
        } else {
            fprintf(out, "%%%02X", *byte);
        }
    }
}

bool kb_inline_unescape(char *text, kb_error *error) {
    char *out = text;
    for (; *text; text++) {
        if (text[0] != '%' || !isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2])) {
            *out++ = *text;
            continue;
        }
        const char digits[] = {text[1], text[2], '\0'};
        long byte = strtol(digits, NULL, 16);
        if (byte == 0) {
            return KB_FAIL(error, KB_EXIT_USAGE, "%%00 can't be part of a path or name");
        }
        *out++ = (char)byte;
        text += 2;
    }
    *out = '\0';
    return true;
}

static bool is_default(const kb_field *field, const kb_value *values, kb_value value) {
    kb_value fallback;
    return kb_field_default(field, values, &fallback) &&
           (field->type == KB_FIELD_REAL ? fallback.real == value.real : fallback.whole == value.whole);
}

/* Below the working folder, it is as if typed there. */
static void print_shortened(FILE *out, const char *absolute) {
    char *shown = kb_paths_shortened(absolute);
    const bool at_home = *shown == '~', below = strncmp(shown, "./", 2) == 0 && shown[2] != '~';
    fputs(at_home ? "~" : "", out);
    print_escaped(out, shown + (below ? 2 : at_home));
    free(shown);
}

char *kb_id_shortened(const char *id) {
    kb_text text;
    FILE *out = kb_text_open(&text);
    char *settings = kb_copy(id);
    for (char *rest = settings; rest;) {
        char *setting = strsep(&rest, ","), *equals = strchr(setting, '=');
        char *path = equals && equals[1] == '/' ? kb_copy(equals + 1) : NULL;
        kb_error ignored;
        if (path && kb_inline_unescape(path, &ignored)) {
            fprintf(out, "%.*s=", (int)(equals - setting), setting);
            print_shortened(out, path);
        } else {
            fputs(setting, out);
        }
        fputs(rest ? "," : "", out);
        free(path);
    }
    free(settings);
    return kb_text_close(&text);
}

kb_id_key kb_id_key_of(const char *id) {
    kb_id_key key;
    snprintf(key.text, sizeof key.text, "%016" PRIx64, kb_hash(KB_HASH_START, id, strlen(id)));
    return key;
}

bool kb_id_is_shortened(const char *id, const kb_id_key *key) {
    return *key->text && strcmp(key->text, kb_id_key_of(id).text) != 0;
}

static void print_files(FILE *out, const kb_case *problem, const char *key, char *const *paths) {
    kb_tensor tensors[KB_MAX_TENSORS];
    int count = kb_family_describe(problem->family, problem->values, tensors);
    for (int i = 0; i < count; i++) {
        if (paths[i]) {
            fprintf(out, ",%s.%s=", key,
                    paths == problem->expect ? kb_tensor_as_result(&tensors[i]).name : tensors[i].name);
            print_escaped(out, paths[i]);
        }
    }
}

char *kb_case_id(const kb_case *problem) {
    const kb_family *family = problem->family;
    kb_text text;
    FILE *out = kb_text_open(&text);
    fputs(family->name, out);
    for (int i = 0; i < family->field_count; i++) {
        const kb_field *field = &family->fields[i];
        kb_digits digits;
        /* Left out, a field that can be inferred might not come back as its default. */
        if (!is_default(field, problem->values, problem->values[i]) ||
            (field->infer && kb_case_has_files(problem))) {
            fprintf(out, ",%s=%s", field->name, kb_field_text(field, problem->values[i], &digits));
        }
    }
    if (problem->threads == KB_THREADS_ALL) {
        fputs(",threads=all", out);
    } else if (problem->threads != 1) {
        fprintf(out, ",threads=%d", problem->threads);
    }
    if (problem->cold) {
        fputs(",cache=cold", out);
    }
    if (kb_case_has_files(problem)) {
        print_files(out, problem, "inputs", problem->inputs);
        print_files(out, problem, "expect", problem->expect);
    }
    if (ftell(out) == (long)strlen(family->name)) {
        fputc(',', out);
    }
    char *id = kb_text_close(&text);
    id[strlen(family->name)] = ':'; /* in place of the first comma */
    return id;
}

/* `tensor` is NULL for the name. */
static bool set_text(kb_raw_case *raw_case, int key, const char *tensor, const char *escaped,
                     kb_error *error) {
    char *text = kb_trimmed_copy(escaped);
    bool ok =
        kb_inline_unescape(text, error) && (tensor ? kb_raw_case_add_file(raw_case, key, tensor, text, error)
                                                   : kb_name_parse(text, &raw_case->name, error));
    free(text);
    return ok;
}

/* Finds KEY, or the KEY of KEY.TENSOR. */
static bool find_key(const kb_family *family, char *name, int *key, const char **tensor, kb_error *error) {
    char *dot = strchr(name, '.');
    *tensor = dot ? dot + 1 : NULL;
    if (dot) {
        *dot = '\0';
    }
    *key = kb_key_find(family, name);
    if (*key < 0) {
        kb_strings valid = {0};
        kb_key_names(family, &valid);
        return kb_fail_unknown(error, "key", name, &valid);
    }
    bool holds_files = *key == KB_KEY_INPUTS || *key == KB_KEY_EXPECT;
    if (holds_files != (dot != NULL)) {
        return KB_FAIL(error, KB_EXIT_USAGE, "expected %s%s", kb_key_field(family, *key)->name,
                       holds_files ? ".TENSOR=PATH" : "=VALUE, with no dot");
    }
    return true;
}

static bool read_setting(kb_raw_case *raw_case, char *setting, bool *seen, kb_error *error) {
    char *value = strchr(setting, '=');
    if (!value) {
        return KB_FAIL(error, KB_EXIT_USAGE,
                       "expected KEY=VALUE, but got \"%.80s\" (a sweep is written m=[1,2], in quotes for the "
                       "shell; a comma in a path is written %%2C)",
                       setting);
    }
    *value++ = '\0';
    int key = 0;
    const char *tensor = NULL;
    if (!find_key(raw_case->family, setting, &key, &tensor, error)) {
        return false;
    }
    const char *name = kb_key_field(raw_case->family, key)->name;
    if (seen[key] && !tensor) {
        return KB_FAIL(error, KB_EXIT_USAGE, "duplicate key \"%s\"", name);
    }
    seen[key] = true;
    bool ok = key < KB_VALUE_KEYS
                  ? kb_choice_parse(raw_case->family, key, value, &raw_case->choices[key], error)
                  : set_text(raw_case, key, tensor, value, error);
    if (!ok) {
        kb_error_prefix(error, "%s%s%.80s", name, tensor ? "." : "", tensor ? tensor : "");
    }
    return ok;
}

static bool read_raw_case(char *text, kb_raw_case *raw_case, kb_error *error) {
    const char *family = strsep(&text, ":");
    if (!text) {
        return KB_FAIL(error, KB_EXIT_USAGE, "an inline case is written FAMILY:KEY=VALUE,KEY=VALUE");
    }
    if (!kb_family_parse(family, &raw_case->family, error)) {
        return false;
    }
    bool seen[KB_ALL_KEYS] = {false};
    while (text) {
        char *setting = strsep(&text, ",");
        if (kb_trim(setting).length > 0 && !read_setting(raw_case, setting, seen, error)) {
            return false;
        }
    }
    return true;
}

bool kb_case_parse(const char *text, kb_case *problem, kb_error *error) {
    char *pieces = kb_copy(text);
    kb_raw_case raw_case = {0};
    bool ok = read_raw_case(pieces, &raw_case, error) &&
              kb_raw_case_finish(&raw_case, problem, error) == KB_OUTCOME_CASE;
    if (!ok) {
        kb_error_prefix(error, "%.200s", text);
    }
    kb_raw_case_free(&raw_case);
    free(pieces);
    return ok;
}

bool kb_add_own_cases(const kb_family *family, kb_level level, uint64_t seed, kb_cases *cases,
                      kb_error *error) {
    kb_strings drawn = kb_family_draw_cases(family, level, kb_random_at(seed, 2));
    bool valid = cases->count + drawn.count <= KB_MAX_DRAWN_CASES ||
                 KB_FAIL(error, KB_EXIT_USAGE, "the edge sweep of %s has too many cases", family->name);
    for (size_t i = 0; i < drawn.count && valid; i++) {
        kb_case problem;
        valid = kb_case_parse(drawn.items[i], &problem, error);
        if (valid) {
            KB_APPEND(cases->items, cases->count, problem);
        } else {
            kb_error_prefix(error, "the edge sweep has an invalid case, %s", drawn.items[i]);
        }
    }
    kb_strings_free(&drawn);
    return valid;
}
