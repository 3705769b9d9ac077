#include "spec/raw_case.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/words.h"
#include "family/calls.h"
#include "tensor/layout.h"

enum {
    LONGEST_NAME = 1024 /* bytes; every case of a sweep holds a copy */
};

bool kb_name_parse(const char *text, char **name, kb_error *error) {
    if (kb_trim(text).length > LONGEST_NAME) {
        return KB_FAIL(error, KB_EXIT_USAGE, "the name is too long: the limit is %d bytes", LONGEST_NAME);
    }
    char *trimmed = kb_trimmed_copy(text);
    *name = NULL;
    if (*trimmed) {
        *name = kb_is_ascii(trimmed) ? kb_copy(trimmed) : kb_valid_utf8(trimmed);
    }
    free(trimmed);
    return true;
}

bool kb_raw_case_add_file(kb_raw_case *raw_case, int key, const char *tensor, const char *path,
                          kb_error *error) {
    if (*path == '\0' || strnlen(path, PATH_MAX) == PATH_MAX) {
        return KB_FAIL(error, KB_EXIT_USAGE, "the path is %s", *path ? "too long" : "empty");
    }
    for (int i = 0; i < raw_case->file_count; i++) {
        if (raw_case->files[i].key == key && kb_word_is(tensor, raw_case->files[i].tensor)) {
            return KB_FAIL(error, KB_EXIT_USAGE, "duplicate key \"%.80s\"", tensor);
        }
    }
    if (raw_case->file_count == (int)KB_COUNT(raw_case->files)) {
        return KB_FAIL(error, KB_EXIT_USAGE, "more files than %s has tensors", raw_case->family->name);
    }
    raw_case->files[raw_case->file_count++] =
        (kb_raw_case_file){key, kb_trimmed_copy(tensor), kb_path_expanded(path)};
    return true;
}

void kb_raw_case_free(kb_raw_case *raw_case) {
    for (int i = 0; i < raw_case->file_count; i++) {
        free(raw_case->files[i].tensor);
        free(raw_case->files[i].path);
    }
    free(raw_case->name);
    *raw_case = (kb_raw_case){0};
}

typedef struct resolver {
    const kb_raw_case *raw_case;
    kb_value values[KB_VALUE_KEYS];
    bool known[KB_VALUE_KEYS];
} resolver;

/* A key that `key` still waits for, or -1. A derived or inferred default may read any field before it. */
static int awaited_key(const resolver *state, int key) {
    const kb_choice *choice = &state->raw_case->choices[key];
    if (choice->kind == KB_CHOICE_COPY) {
        return state->known[choice->source] ? -1 : choice->source;
    }
    const kb_field *field = kb_key_field(state->raw_case->family, key);
    if (choice->kind == KB_CHOICE_DEFAULT &&
        (field->derive || (field->infer && state->raw_case->file_count))) {
        for (int earlier = 0; earlier < key; earlier++) {
            if (!state->known[earlier]) {
                return earlier;
            }
        }
    }
    return -1;
}

/* Through text, so that a copy obeys the same rules as a value that is written out. */
static bool copy_value(resolver *state, int key, int source, kb_error *error) {
    const kb_family *family = state->raw_case->family;
    const kb_field *from = kb_key_field(family, source);
    kb_digits digits;
    bool all = source == KB_KEY_THREADS && state->values[source].whole == KB_THREADS_ALL;
    const char *text = all ? "all" : kb_field_text(from, state->values[source], &digits);
    if (kb_key_parse(family, key, text, &state->values[key], error)) {
        return true;
    }
    kb_error_prefix(error, "%s copies %s", kb_key_field(family, key)->name, from->name);
    return false;
}

static bool infer(const resolver *state, const kb_field *field, int64_t *whole, kb_error *error) {
    kb_named_file inputs[KB_COUNT(state->raw_case->files)];
    int count = 0;
    for (int i = 0; i < state->raw_case->file_count; i++) {
        const kb_raw_case_file *file = &state->raw_case->files[i];
        if (file->key == KB_KEY_INPUTS) {
            inputs[count++] = (kb_named_file){file->tensor, file->path};
        }
    }
    return kb_field_infer(field, state->values, inputs, count, whole, error);
}

static bool default_value(resolver *state, int key, kb_error *error) {
    const kb_family *family = state->raw_case->family;
    const kb_field *field = kb_key_field(family, key);
    int64_t inferred = -1;
    if (field->infer && !infer(state, field, &inferred, error)) {
        return false;
    }
    if (inferred >= 0) {
        /* Later defaults rely on its range. */
        state->values[key].whole = inferred;
        const bool in_range = kb_field_check_range(field, inferred, error);
        if (!in_range) {
            kb_error_prefix(error, "%s, by the input files", field->name);
        }
        return in_range;
    }
    return kb_field_default(field, state->values, &state->values[key]) ||
           KB_FAIL(error, KB_EXIT_USAGE, "missing field \"%s\" (%s), which %s requires", field->name,
                   *field->help ? field->help : "it has no default", family->name);
}

static kb_outcome resolve_key(resolver *state, int key, kb_error *error) {
    const kb_choice *choice = &state->raw_case->choices[key];
    state->known[key] = true;
    state->values[key] = choice->value;
    if (choice->kind == KB_CHOICE_COPY && !copy_value(state, key, choice->source, error)) {
        return KB_OUTCOME_SENSELESS;
    }
    if (choice->kind == KB_CHOICE_DEFAULT && !default_value(state, key, error)) {
        return KB_OUTCOME_BROKEN;
    }
    return KB_OUTCOME_CASE;
}

static void describe_cycle(const resolver *state, int stuck, kb_error *error) {
    const kb_family *family = state->raw_case->family;
    /* `stuck` may only lead into the cycle; this many steps end inside it. */
    for (int step = 0; step < KB_VALUE_KEYS; step++) {
        stuck = awaited_key(state, stuck);
    }
    kb_text text;
    FILE *out = kb_text_open(&text);
    int key = stuck;
    do {
        int next = awaited_key(state, key);
        bool copies = state->raw_case->choices[key].kind == KB_CHOICE_COPY;
        fprintf(out, "%s%s%s %s", key == stuck ? "" : ", ", kb_key_field(family, key)->name,
                copies ? " copies" : "'s default is worked out after", kb_key_field(family, next)->name);
        key = next;
    } while (key != stuck);
    char *cycle = kb_text_close(&text);
    kb_error_set(error, KB_EXIT_USAGE, "the copies form a cycle: %s; give one of them a value", cycle);
    free(cycle);
}

static kb_outcome resolve_values(resolver *state, kb_error *error) {
    for (;;) {
        int stuck = -1;
        bool progressed = false;
        for (int key = 0; key < KB_VALUE_KEYS; key++) {
            if (state->known[key] || !kb_key_field(state->raw_case->family, key)) {
                continue;
            }
            if (awaited_key(state, key) >= 0) {
                stuck = key;
                continue;
            }
            kb_outcome outcome = resolve_key(state, key, error);
            if (outcome != KB_OUTCOME_CASE) {
                return outcome;
            }
            progressed = true;
        }
        if (stuck < 0) {
            return KB_OUTCOME_CASE;
        }
        if (!progressed) {
            describe_cycle(state, stuck, error);
            return KB_OUTCOME_BROKEN;
        }
    }
}

static bool attach_file(const kb_raw_case_file *file, kb_case *problem, kb_error *error) {
    kb_tensor tensors[KB_MAX_TENSORS] = {0};
    int count = kb_family_describe(problem->family, problem->values, tensors);
    bool input = file->key == KB_KEY_INPUTS;
    kb_access needed = input ? KB_READ : KB_WRITE;
    for (int i = 0; i < count && !input; i++) {
        tensors[i] = kb_tensor_as_result(&tensors[i]);
    }
    for (int i = 0; i < count; i++) {
        if (!kb_word_is(file->tensor, tensors[i].name)) {
            continue;
        }
        if (!(tensors[i].access & needed)) {
            return KB_FAIL(error, KB_EXIT_USAGE, "tensor %s is not %s in this case; did you mean %s.%s?",
                           tensors[i].name, input ? "read" : "written", input ? "expect" : "inputs",
                           tensors[i].name);
        }
        (input ? problem->inputs : problem->expect)[i] = kb_copy(file->path);
        return true;
    }
    kb_strings valid = {0};
    for (int i = 0; i < count; i++) {
        if (tensors[i].access & needed) {
            kb_strings_add(&valid, tensors[i].name);
        }
    }
    return kb_fail_unknown(error, "tensor", file->tensor, &valid);
}

static bool attach_files(const kb_raw_case *raw_case, kb_case *problem, kb_error *error) {
    for (int i = 0; i < raw_case->file_count; i++) {
        const kb_raw_case_file *file = &raw_case->files[i];
        if (!attach_file(file, problem, error)) {
            kb_error_prefix(error, "%s.%.80s", kb_key_field(raw_case->family, file->key)->name, file->tensor);
            return false;
        }
    }
    return true;
}

kb_outcome kb_raw_case_finish(const kb_raw_case *raw_case, kb_case *problem, kb_error *error) {
    resolver state = {.raw_case = raw_case};
    kb_outcome outcome = resolve_values(&state, error);
    if (outcome != KB_OUTCOME_CASE) {
        return outcome;
    }
    *problem = (kb_case){
        .family = raw_case->family,
        .threads = (int)state.values[KB_KEY_THREADS].whole,
        .cold = state.values[KB_KEY_CACHE].whole != 0,
        .count = state.values[KB_KEY_COUNT].real,
        .name = kb_copy(raw_case->name),
    };
    memcpy(problem->values, state.values, sizeof problem->values);
    if (!kb_case_validate(problem, error) || !attach_files(raw_case, problem, error)) {
        kb_case_free(problem);
        return KB_OUTCOME_SENSELESS;
    }
    return KB_OUTCOME_CASE;
}
