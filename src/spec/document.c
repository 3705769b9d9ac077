#include "spec/document.h"

#include <stdlib.h>
#include <string.h>

#include "base/words.h"
#include "spec/problem.h"
#include "spec/raw_case.h"
#include "spec/source.h"

enum {
    NAME,
    DEFAULTS,
    PROBLEMS,
    SPEC_KEYS
};

static const char *const spec_keys[SPEC_KEYS] = {"name", "defaults", "problems"};

static bool expand_problems(kb_expansion *spec, const kb_place *problems, kb_error *error) {
    if (!cJSON_IsArray(problems->item)) {
        return kb_problem_expand(spec, problems, error);
    }
    if (!problems->item->child) {
        return KB_FAIL_AT(problems, error, "the list of problems is empty");
    }
    for (kb_place problem = kb_place_first(problems); problem.item; kb_place_next(&problem)) {
        if (!kb_problem_expand(spec, &problem, error)) {
            return false;
        }
    }
    return true;
}

/* An object is a bare problem unless it has `problems` or `defaults`, or no family and a list of objects
 * under some other key, which is then most likely a misspelt `problems`. */
static bool is_full_spec(const cJSON *root) {
    bool has_family = false, lists_objects = false;
    for (const cJSON *member = cJSON_IsObject(root) ? root->child : NULL; member; member = member->next) {
        if (kb_word_is(member->string, spec_keys[PROBLEMS]) ||
            kb_word_is(member->string, spec_keys[DEFAULTS])) {
            return true;
        }
        has_family |= kb_word_is(member->string, "family");
        lists_objects |= cJSON_IsArray(member) && (!member->child || cJSON_IsObject(member->child));
    }
    return lists_objects && !has_family;
}

static bool expand_full_spec(kb_expansion spec, const kb_place *root, kb_error *error) {
    kb_place members[SPEC_KEYS];
    if (!kb_place_members(root, spec_keys, SPEC_KEYS, false, members, error)) {
        return false;
    }
    if (!kb_place_is_set(&members[PROBLEMS])) {
        return KB_FAIL_AT(root, error, "missing \"problems\"");
    }
    spec.defaults = members[DEFAULTS];
    if (kb_place_is_set(&spec.defaults) && !kb_defaults_check(&spec.defaults, error)) {
        return false;
    }
    const char *text = "";
    char *name = NULL;
    if (kb_place_is_set(&members[NAME]) && !kb_place_text(&members[NAME], &text, error)) {
        return false;
    }
    if (!kb_name_parse(text, &name, error)) {
        return KB_BLAME(&members[NAME], error);
    }
    spec.name = name ? name : spec.name;
    bool ok = expand_problems(&spec, &members[PROBLEMS], error);
    free(name);
    return ok;
}

static void note_bad_encoding(const char *text, const char *origin, kb_strings *notes) {
    char *valid = kb_valid_utf8(text);
    int line = 1;
    size_t same = 0;
    for (; text[same] && text[same] == valid[same]; same++) {
        line += text[same] == '\n';
    }
    if (text[same] != valid[same]) {
        char *note =
            kb_format("%s: line %d: not valid UTF-8; names show U+FFFD for such bytes", origin, line);
        kb_strings_add(notes, note);
        free(note);
    }
    free(valid);
}

/* With `notes` NULL, the encoding goes unremarked. */
static cJSON *parse(const kb_document *document, kb_strings *notes, kb_error *error) {
    char *text = NULL;
    cJSON *root = NULL;
    if (kb_source_decode(document->bytes, document->size, &text, error) &&
        kb_syntax_parse(text, &root, error) && notes && !kb_is_ascii(text)) {
        note_bad_encoding(text, document->origin, notes);
    }
    free(text);
    return root;
}

bool kb_document_expand(const kb_document *document, kb_cases *cases, kb_strings *notes, kb_error *error) {
    kb_expansion spec = {
        .origin = document->origin,
        .name = document->name,
        .folder = document->folder,
        .cases = cases,
        .notes = notes,
    };
    cJSON *tree = parse(document, notes, error);
    const kb_place root = {.item = tree};
    bool ok = tree && (is_full_spec(tree) ? expand_full_spec(spec, &root, error)
                                          : expand_problems(&spec, &root, error));
    if (!ok) {
        kb_error_prefix(error, "%s", document->origin);
    }
    cJSON_Delete(tree);
    return ok;
}

char *kb_document_description(const kb_document *document) {
    kb_error unused;
    cJSON *root = parse(document, NULL, &unused);
    char *description = kb_copy(cJSON_GetStringValue(cJSON_GetObjectItem(root, "description")));
    cJSON_Delete(root);
    return description;
}
