#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/accept.h"
#include "base/memory.h"
#include "base/words.h"
#include "spec/place.h"
#include "spec/source.h"

/* Each key's other spellings follow it, up to the next key. */
enum {
    CASE = 0,
    VARIANT = 3,
    MAX_RATIO = 6,
    MISSING = 12,
    REASON = 13,
    PHASE = 15,
    KEY_COUNT = 16,
};

static const char *const spellings[KEY_COUNT] = {
    [CASE] = "case",
    "cases",
    "case_glob",
    [VARIANT] = "variant",
    "variants",
    "variant_glob",
    [MAX_RATIO] = "max_ratio",
    "max-ratio",
    "maxratio",
    "max ratio",
    "highest_ratio",
    "ratio",
    [MISSING] = "missing",
    [REASON] = "reason",
    "why",
    [PHASE] = "phase",
};

/* Sets `*place` to the one spelling in use, whose item is NULL if there is none. */
static bool pick(const kb_place *members, int key, int next_key, kb_place *place, kb_error *error) {
    *place = (kb_place){0};
    for (int i = key; i < next_key; i++) {
        if (kb_place_is_set(&members[i])) {
            if (place->item) {
                return KB_FAIL_AT(&members[i], error, "%s is given twice", spellings[key]);
            }
            *place = members[i];
        }
    }
    return true;
}

/* `*text` stays NULL if the value is absent or blank. */
static bool read_text(const kb_place *place, char **text, kb_error *error) {
    const char *written = "";
    if (place->item && !kb_place_text(place, &written, error)) {
        return false;
    }
    *text = kb_trim(written).length ? kb_trimmed_copy(written) : NULL;
    return true;
}

/* 1.08, "1.08x" or "+8%". */
static bool read_ratio(const kb_place *place, kb_accept_entry *entry, kb_error *error) {
    const char *text = NULL;
    if (!place->item || !kb_place_text(place, &text, error)) {
        return !place->item;
    }
    if (kb_word_is(text, "missing")) {
        entry->missing = true;
        return true;
    }
    char *unit = NULL;
    double number = strtod(text, &unit);
    bool percent = kb_word_is(unit, "%");
    bool known_unit = percent || kb_word_is(unit, "x") || kb_trim(unit).length == 0;
    entry->max_ratio = percent ? 1 + number / 100 : number;
    if (unit == text || !known_unit || !isfinite(number) || entry->max_ratio < 1) {
        return KB_FAIL_AT(place, error,
                          "expected new time over old, at least 1 (such as 1.08, or \"8%%\"), but got %.80s",
                          text);
    }
    return true;
}

static bool read_missing(const kb_place *place, kb_accept_entry *entry, kb_error *error) {
    static const char *const words[] = {"false", "true", "no", "yes", "0", "1", NULL};
    const char *text = "false";
    if (place->item && !kb_place_text(place, &text, error)) {
        return false;
    }
    int index = kb_word_index(text, words);
    entry->missing |= index % 2 == 1;
    return index >= 0 || KB_FAIL_AT(place, error, "expected true or false, but got %.80s", text);
}

static bool read_phase(const kb_place *place, kb_accept_entry *entry, kb_error *error) {
    const char *text = "";
    if (place->item && !kb_place_text(place, &text, error)) {
        return false;
    }
    entry->of_prepare = kb_word_is(text, "prepare");
    return entry->of_prepare || kb_trim(text).length == 0 ||
           KB_FAIL_AT(place, error, "expected \"prepare\", or no phase for the call, but got %.80s", text);
}

static bool read_entry(const kb_place *object, kb_accept_entry *entry, kb_error *error) {
    if (!cJSON_IsObject(object->item)) {
        return KB_FAIL_AT(object, error,
                          "expected an object with case, variant, max_ratio or missing, and reason");
    }
    kb_place members[KEY_COUNT], place;
    if (!kb_place_members(object, spellings, KEY_COUNT, false, members, error) ||
        !pick(members, CASE, VARIANT, &place, error) || !read_text(&place, &entry->case_glob, error) ||
        !pick(members, VARIANT, MAX_RATIO, &place, error) ||
        !read_text(&place, &entry->variant_glob, error) ||
        !pick(members, MAX_RATIO, MISSING, &place, error) || !read_ratio(&place, entry, error) ||
        !pick(members, MISSING, REASON, &place, error) || !read_missing(&place, entry, error) ||
        !pick(members, REASON, PHASE, &place, error) || !read_text(&place, &entry->reason, error) ||
        !pick(members, PHASE, KEY_COUNT, &place, error) || !read_phase(&place, entry, error)) {
        return false;
    }
    entry->variant_glob = entry->variant_glob ? entry->variant_glob : kb_copy("*");
    if (!entry->case_glob) {
        return KB_FAIL_AT(object, error, "an entry needs a \"case\": an id, a name, or a glob such as \"*\"");
    }
    if (isnan(entry->max_ratio) && !entry->missing) {
        return KB_FAIL_AT(object, error, "an entry needs a \"max_ratio\", or \"missing\": true");
    }
    return entry->reason || KB_FAIL_AT(object, error, "an entry needs a \"reason\"");
}

static bool add_entry(const kb_place *object, kb_accept_list *list, kb_error *error) {
    KB_APPEND(list->items, list->count, (kb_accept_entry){.max_ratio = NAN});
    return read_entry(object, &list->items[list->count - 1], error);
}

static bool add_entries(const cJSON *tree, kb_accept_list *list, kb_error *error) {
    const kb_place root = {.item = tree};
    if (!cJSON_IsArray(tree)) {
        return add_entry(&root, list, error);
    }
    for (kb_place entry = kb_place_first(&root); entry.item; kb_place_next(&entry)) {
        if (!add_entry(&entry, list, error)) {
            return false;
        }
    }
    return true;
}

bool kb_accept_parse(const char *bytes, size_t size, kb_accept_list *list, kb_error *error) {
    char *text = NULL;
    cJSON *tree = NULL;
    bool parsed = kb_source_decode(bytes, size, &text, error) &&
                  (kb_trim(text).length == 0 ||
                   (kb_syntax_parse(text, &tree, error) && add_entries(tree, list, error)));
    cJSON_Delete(tree);
    free(text);
    return parsed;
}

bool kb_accept_load(const char *option, const char *path, kb_accept_list *list, kb_error *error) {
    FILE *file = fopen(path, "rbe");
    if (!file) {
        return KB_FAIL(error, KB_EXIT_USAGE, "%s %s: %s", option, path, strerror(errno));
    }
    char *bytes = NULL;
    size_t size = 0;
    bool loaded = kb_source_read(file, &bytes, &size, error) && kb_accept_parse(bytes, size, list, error);
    if (!loaded) {
        kb_error_prefix(error, "%s %s", option, path);
    }
    free(bytes);
    fclose(file);
    return loaded;
}

bool kb_accept_load_all(const char *option, const kb_strings *paths, kb_accept_list *list, kb_error *error) {
    for (size_t i = 0; i < paths->count; i++) {
        if (!kb_accept_load(option, paths->items[i], list, error)) {
            return false;
        }
    }
    return true;
}
