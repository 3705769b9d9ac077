#include "analysis/accept.h"

#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/words.h"
#include "model/coverage.h"
#include "spec/syntax.h"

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

static void free_entry(kb_accept_entry *entry) {
    free(entry->case_glob);
    free(entry->variant_glob);
    free(entry->reason);
}

void kb_accept_free(kb_accept_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        free_entry(&list->items[i]);
    }
    free(list->items);
    *list = (kb_accept_list){0};
}

cJSON *kb_accept_json(const kb_accept_list *list) {
    cJSON *entries = kb_must(cJSON_CreateArray());
    for (size_t i = 0; i < list->count; i++) {
        const kb_accept_entry *entry = &list->items[i];
        cJSON *json = kb_must(cJSON_CreateObject());
        cJSON_AddItemToArray(entries, json);
        kb_json_add_text(json, "case", entry->case_glob);
        kb_json_add_text(json, "variant", entry->variant_glob);
        kb_json_add_text(json, "phase", entry->of_prepare ? "prepare" : NULL);
        if (!isnan(entry->max_ratio)) {
            cJSON_AddNumberToObject(json, "max_ratio", entry->max_ratio);
        }
        cJSON_AddBoolToObject(json, "missing", entry->missing);
        kb_json_add_text(json, "reason", entry->reason);
    }
    return entries;
}

/* The reason is left out, so that rewording an old entry doesn't bring it back to life. */
static bool allow_the_same(const kb_accept_entry *first, const kb_accept_entry *second) {
    bool same_ratio =
        first->max_ratio == second->max_ratio || (isnan(first->max_ratio) && isnan(second->max_ratio));
    return same_ratio && first->missing == second->missing && first->of_prepare == second->of_prepare &&
           strcmp(first->case_glob, second->case_glob) == 0 &&
           strcmp(first->variant_glob, second->variant_glob) == 0;
}

void kb_accept_subtract(kb_accept_list *list, const kb_accept_list *spent) {
    for (size_t i = 0; i < spent->count; i++) {
        size_t at = 0;
        while (at < list->count && !allow_the_same(&list->items[at], &spent->items[i])) {
            at++;
        }
        if (at < list->count) {
            free_entry(&list->items[at]);
            memmove(&list->items[at], &list->items[at + 1], (--list->count - at) * sizeof *list->items);
        }
    }
}

/* Equal text matches too, so that a name with brackets can be pasted as it is. */
static bool matches(const char *glob, const char *text) {
    return text && (strcmp(glob, text) == 0 || fnmatch(glob, text, 0) == 0);
}

/* A report may have shortened the id. The key stands for it in any folder, and so does the whole id. */
static bool names_case(const char *glob, const kb_change *change) {
    const char *key = change->case_key.text;
    char *shown = kb_id_shortened(change->case_id);
    const bool named = matches(glob, change->case_id) || matches(glob, shown) ||
                       matches(glob, change->name) || strcmp(glob, key) == 0 ||
                       strcmp(kb_id_key_of(glob).text, key) == 0;
    free(shown);
    return named;
}

static bool names(const kb_accept_entry *entry, const kb_change *change) {
    return names_case(entry->case_glob, change) && matches(entry->variant_glob, change->variant) &&
           entry->of_prepare == change->of_prepare;
}

static bool may_be_slower(const kb_change *change) {
    return change->verdict == KB_VERDICT_SLOWER || change->verdict == KB_VERDICT_UNSURE;
}

static bool allows(const kb_accept_entry *entry, const kb_change *change) {
    if (change->verdict == KB_VERDICT_UNSURE) {
        /* Otherwise an entry would wave through a measurement too noisy to show anything. */
        return change->ratio.high <= entry->max_ratio;
    }
    return change->verdict == KB_VERDICT_SLOWER ? change->ratio.middle <= entry->max_ratio
                                                : change->verdict == KB_VERDICT_MISSING && entry->missing;
}

static void apply_entry(const kb_accept_entry *entry, kb_comparison *comparison) {
    size_t named = 0, allowed = 0, exceeded = 0;
    for (size_t i = 0; i < comparison->change_count; i++) {
        kb_change *change = &comparison->changes[i];
        if (!names(entry, change)) {
            continue;
        }
        named++;
        if (allows(entry, change)) {
            allowed++;
            change->accepted = change->accepted ? change->accepted : kb_copy(entry->reason);
        } else if (!comparison->strict && change->verdict == KB_VERDICT_UNSURE &&
                   change->ratio.middle <= entry->max_ratio &&
                   change->ratio.middle > 1 + comparison->threshold_percent / 100) {
            /* The estimate would pass as `slower`, so this is left as an ordinary `unsure`. */
            allowed++;
            change->max_ratio = fmax(change->max_ratio, entry->max_ratio);
        } else {
            exceeded += may_be_slower(change) && !isnan(entry->max_ratio);
        }
    }
    if (allowed == 0 && !kb_shard_is_partial(comparison->shard)) {
        const char *outcome = exceeded ? "has too low a max_ratio" : "allowed nothing";
        KB_APPEND(comparison->notes.items, comparison->notes.count,
                  kb_format("the --accept entry for case \"%s\" and variant \"%s\"%s %s", entry->case_glob,
                            entry->variant_glob, entry->of_prepare ? " (prepare)" : "",
                            named ? outcome : "matched nothing"));
    }
}

void kb_accept_apply(const kb_accept_list *list, kb_comparison *comparison) {
    for (size_t i = 0; i < list->count; i++) {
        apply_entry(&list->items[i], comparison);
    }
}

static void put_glob(kb_json_writer *json, const char *key, const char *literal) {
    char *glob = kb_glob_escaped(literal);
    kb_put_text(json, key, glob);
    free(glob);
}

char *kb_accept_suggestion(const kb_change *change, const kb_comparison *comparison) {
    const kb_exit exit = kb_change_exit(change, comparison);
    const bool missing = change->verdict == KB_VERDICT_MISSING;
    /* The top of the interval, if it has one, so that the next run's estimate falls under it too. */
    const double most =
        exit == KB_EXIT_MACHINE && !isfinite(change->ratio.high) ? change->ratio.middle : change->ratio.high;
    if (exit == KB_EXIT_OK || !(missing || (may_be_slower(change) && isfinite(most)))) {
        return NULL;
    }
    kb_text line;
    kb_json_writer json = {.out = kb_text_open(&line)};
    kb_put_open(&json, NULL, '{');
    const bool shortened = kb_id_is_shortened(change->case_id, &change->case_key);
    put_glob(&json, "case", shortened ? change->case_key.text : change->case_id);
    put_glob(&json, "variant", change->variant);
    kb_put_text(&json, "phase", kb_change_phase(change));
    if (missing) {
        kb_put_flag(&json, "missing", true);
    } else {
        kb_put_number(&json, "max_ratio", fmax(1, floor(most * 100 + 1) / 100));
    }
    kb_put_text(&json, "reason", "say why this is intended");
    kb_put_close(&json, '}');
    return kb_text_close(&line);
}

void kb_accept_suggestions(const kb_comparison *comparison, kb_strings *lines) {
    kb_strings entries = {0};
    const kb_change **order = kb_changes_ordered(comparison);
    for (size_t i = 0; i < comparison->change_count; i++) {
        char *entry = kb_accept_suggestion(order[i], comparison);
        if (entry) {
            KB_APPEND(entries.items, entries.count, entry);
        }
    }
    free(order);
    if (entries.count) {
        kb_strings_add(lines, "[");
        for (size_t i = 0; i < entries.count; i++) {
            KB_APPEND(lines->items, lines->count,
                      kb_format("  %s%s", entries.items[i], i + 1 < entries.count ? "," : ""));
        }
        kb_strings_add(lines, "]");
    }
    kb_strings_free(&entries);
}
