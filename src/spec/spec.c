#include "spec/spec.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/words.h"
#include "family/calls.h"
#include "spec/import.h"
#include "spec/import_onednn.h"
#include "spec/keys.h"
#include "tensor/npy.h"

static bool load_stream(FILE *file, kb_document document, kb_cases *cases, kb_strings *notes,
                        kb_error *error) {
    char *bytes = NULL;
    kb_error unread;
    const bool whole = kb_source_read(file, &bytes, &document.size, &unread);
    document.bytes = bytes;
    /* Only a log may be longer than a spec. */
    const bool ok = whole ? kb_import_text(&document, cases, notes, error)
                    : !ferror(file) && kb_is_verbose_log(&document)
                        ? kb_import_verbose_log(&document, file, cases, error)
                        : KB_FAIL(error, unread.exit, "%s: %s", document.origin, unread.message);
    free(bytes);
    return ok;
}

/* The file's name without its extension, as valid UTF-8. */
static char *stem_of(const char *base) {
    char *stem = kb_valid_utf8(base), *dot = strrchr(stem, '.');
    if (dot && dot != stem) {
        *dot = '\0';
    }
    return stem;
}

static bool is_gguf(FILE *file, const char *path) {
    char start[sizeof KB_GGUF_MAGIC] = "";
    const char *dot = strrchr(path, '.');
    return (dot && kb_word_is(dot, ".gguf")) ||
           (pread(fileno(file), start, strlen(KB_GGUF_MAGIC), 0) > 0 && strcmp(start, KB_GGUF_MAGIC) == 0);
}

static bool load_file(const char *path, const struct stat *status, const kb_scenario *scenario,
                      kb_cases *cases, kb_strings *notes, kb_error *error) {
    FILE *file = fopen(path, "rbe");
    if (!file) {
        return KB_FAIL(error, KB_EXIT_USAGE, "%s: can't be read: %s", path, strerror(errno));
    }
    const char *slash = strrchr(path, '/'), *base = slash ? slash + 1 : path;
    /* The folder of a pipe or of a descriptor holds no data. */
    bool has_folder = S_ISREG(status->st_mode) && strcmp(path, "/dev/stdin") != 0 &&
                      strncmp(path, "/dev/fd/", strlen("/dev/fd/")) != 0;
    char *folder = kb_format("%.*s", has_folder ? (int)(base - path) : 0, path), *stem = stem_of(base);
    const kb_document document = {.origin = path, .name = stem, .folder = folder, .scenario = scenario};
    kb_inputs_add_stream(file);
    const bool ok = S_ISREG(status->st_mode) && is_gguf(file, path)
                        ? kb_import_gguf(file, status->st_size, &document, cases, notes, error)
                        : load_stream(file, document, cases, notes, error);
    free(stem);
    free(folder);
    fclose(file);
    return ok;
}

static bool load_inline(const char *text, kb_cases *cases, kb_strings *notes, kb_error *error) {
    char *json = NULL;
    if (!kb_inline_sweep(text, &json, error) || json) {
        const kb_document document = {json, json ? strlen(json) : 0, text, NULL, "", NULL};
        const bool loaded = json && kb_document_expand(&document, cases, notes, error);
        free(json);
        /* Lines and columns are those of the JSON, which the user never saw. */
        char *place = loaded ? NULL : strstr(error->message, ": line 1"),
             *rest = place ? strstr(place + 1, ": ") : NULL;
        if (rest) {
            memmove(place, rest, strlen(rest) + 1);
        }
        return loaded;
    }
    *error = (kb_error){0};
    kb_case problem;
    if (!kb_case_parse(text, &problem, error)) {
        return false;
    }
    KB_APPEND(cases->items, cases->count, problem);
    return true;
}

/* FAMILY:..., or fields whose family was forgotten; not a path that happens to hold such marks. */
static bool looks_inline(const char *argument) {
    char first_mark = argument[strcspn(argument, ":=/.\\")];
    return first_mark == ':' || first_mark == '=';
}

static bool fail_bare_family(const kb_family *family, kb_error *error) {
    char *example = kb_family_example(family);
    kb_error_set(error, KB_EXIT_USAGE,
                 "%s is a family, not a case: give its fields, as in %s (`kbench list %s` shows them all)",
                 family->name, example, family->name);
    free(example);
    return false;
}

static bool fail_not_found(const char *argument, int cause, kb_error *error) {
    const kb_family *family = kb_family_named(argument);
    if (family) {
        return fail_bare_family(family, error);
    }
    if (cause != ENOENT || strchr(argument, '/')) {
        return KB_FAIL(error, KB_EXIT_USAGE, "%s: can't be read: %s", argument, strerror(cause));
    }
    kb_strings names = {0};
    for (const kb_embedded_file *config = kb_shipped_configs; config->name; config++) {
        kb_strings_add(&names, config->name);
    }
    char *shipped = kb_strings_join(&names, ", ");
    kb_family_names(&names);
    const char *nearest = kb_nearest_word(argument, &names);
    kb_error_set(error, KB_EXIT_USAGE,
                 "\"%s\": no such file, shipped config or family%s%s%s (configs: %s); " KB_PLUGIN_FAMILY_HINT,
                 argument, nearest ? "; did you mean \"" : "", nearest ? nearest : "", nearest ? "\"?" : "",
                 shipped);
    free(shipped);
    kb_strings_free(&names);
    return false;
}

kb_document kb_shipped_document(const kb_embedded_file *config) {
    return (kb_document){(const char *)config->bytes, config->size, config->name, config->name, "", NULL};
}

const kb_embedded_file *kb_shipped_config(const char *name) {
    for (const kb_embedded_file *config = kb_shipped_configs; config->name; config++) {
        if (kb_word_is(name, config->name)) {
            return config;
        }
    }
    return NULL;
}

bool kb_spec_load_shipped(const char *name, kb_cases *cases, kb_strings *notes, kb_error *error) {
    const kb_embedded_file *config = kb_shipped_config(name);
    if (!config) {
        return fail_not_found(name, ENOENT, error);
    }
    const kb_document document = kb_shipped_document(config);
    return kb_document_expand(&document, cases, notes, error);
}

static bool load(const char *argument, const kb_scenario *scenario, kb_cases *cases, kb_strings *notes,
                 kb_error *error) {
    if (strcmp(argument, "-") == 0) {
        const kb_document document = {
            .origin = "standard input", .name = "stdin", .folder = "", .scenario = scenario};
        return load_stream(stdin, document, cases, notes, error);
    }
    struct stat status;
    bool exists = stat(argument, &status) == 0;
    int cause = exists ? EISDIR : errno;
    if (exists && !S_ISDIR(status.st_mode)) {
        return load_file(argument, &status, scenario, cases, notes, error);
    }
    if (kb_shipped_config(argument)) {
        return kb_spec_load_shipped(argument, cases, notes, error);
    }
    char *config = kb_format("%s/config.json", argument);
    const bool is_model = exists && stat(config, &status) == 0;
    const bool loaded = is_model && load_file(config, &status, scenario, cases, notes, error);
    free(config);
    return is_model                 ? loaded
           : looks_inline(argument) ? load_inline(argument, cases, notes, error)
                                    : fail_not_found(argument, cause, error);
}

/* The field that could give a tensor its file's type, or NULL. */
static const kb_field *field_for_type(const kb_case *problem, const kb_tensor *tensor, const char *path) {
    const kb_family *family = problem->family;
    for (int i = 0; i < family->field_count; i++) {
        const kb_field *field = &family->fields[i];
        for (int word = 0; field->type == KB_FIELD_WORD && field->words[word]; word++) {
            kb_case other = *problem;
            other.values[i].whole = word;
            kb_tensor tensors[KB_MAX_TENSORS];
            kb_error ignored = {0};
            const int count =
                kb_case_validate(&other, &ignored) ? kb_family_describe(family, other.values, tensors) : 0;
            for (int j = 0; j < count; j++) {
                if (strcmp(tensors[j].name, tensor->name) == 0 && kb_npy_holds(path, tensors[j].type)) {
                    return field;
                }
            }
        }
    }
    return NULL;
}

/* Blocks are only bytes, and one format's would pass for another's. */
static bool check_blocks(const kb_case *problem, const char *path, kb_error *error) {
    const char *blocks = path ? kb_npy_blocks(path) : NULL, *other = NULL, *name = NULL;
    for (int i = 0; blocks && i < problem->family->field_count; i++) {
        const kb_field *field = &problem->family->fields[i];
        const char *word = field->type == KB_FIELD_WORD ? field->words[problem->values[i].whole] : "";
        if (strcmp(word, blocks) == 0) {
            return true;
        }
        if (kb_gguf_is_block_type(word)) {
            other = word;
            name = field->name;
        }
    }
    return !other || KB_FAIL(error, KB_EXIT_USAGE, "%s: holds %s, but %s is %s", path, blocks, name, other);
}

/* Converting is the wrong cure if the user meant the file's type: a quantised table would run as floats. */
static bool check_file(const kb_case *problem, const kb_tensor *tensor, const char *path, kb_error *error) {
    kb_inputs_add(path);
    if (!path || kb_npy_read(path, tensor, NULL, error)) {
        return true;
    }
    const kb_field *field = kb_npy_holds(path, tensor->type) ? NULL : field_for_type(problem, tensor, path);
    if (field) {
        const kb_error cause = *error;
        kb_error_set(error, cause.exit, "%s, or set %s to the file's type", cause.message, field->name);
    }
    return false;
}

static bool check_files(const kb_case *problem, kb_error *error) {
    kb_tensor tensors[KB_MAX_TENSORS];
    int count =
        kb_case_has_files(problem) ? kb_family_describe(problem->family, problem->values, tensors) : 0;
    for (int i = 0; i < count; i++) {
        if (!check_blocks(problem, problem->inputs[i], error) ||
            !check_file(problem, &tensors[i], problem->inputs[i], error) ||
            !check_file(problem, &tensors[i], problem->expect[i], error)) {
            char *id = kb_case_id(problem);
            kb_error_prefix(error, "%.400s", id);
            free(id);
            return false;
        }
    }
    return true;
}

bool kb_spec_load(const char *argument, const kb_scenario *scenario, kb_cases *cases, kb_strings *notes,
                  kb_error *error) {
    size_t first = cases->count;
    bool ok = load(argument, scenario, cases, notes, error);
    for (size_t i = first; ok && i < cases->count; i++) {
        ok = check_files(&cases->items[i], error);
        if (!ok && cases->items[i].spec) {
            kb_error_prefix(error, "%s", strcmp(argument, "-") == 0 ? "standard input" : argument);
        }
    }
    return ok;
}
