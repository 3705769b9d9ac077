/* Walks the tree of a spec, and keeps track of where each item is. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/words.h"
#include "spec/syntax.h"

static const char *const annotations[] = {"$schema", "description", "comment", NULL};

kb_place kb_place_first(const kb_place *parent) {
    return (kb_place){.item = parent->item->child, .parent = parent};
}

void kb_place_next(kb_place *place) {
    place->item = place->item->next;
    place->index++;
}

bool kb_place_is_set(const kb_place *place) {
    return place->item && !cJSON_IsNull(place->item);
}

char *kb_place_describe(const kb_place *place) {
    char *path = kb_copy("");
    for (const kb_place *step = place; step->parent; step = step->parent) {
        const char *key = step->item->string;
        char *longer = key ? kb_format(".%.80s%s", key, path) : kb_format("[%zu]%s", step->index, path);
        free(path);
        path = longer;
    }
    char *text =
        kb_format("line %d%s%s", kb_syntax_line(place->item), *path ? ": " : "", path + (*path == '.'));
    free(path);
    return text;
}

void kb_place_blame(const kb_place *place, kb_error *error) {
    char *where = kb_place_describe(place);
    kb_error_prefix(error, "%s", where);
    free(where);
}

/* A default is read again for each problem, so one huge string could otherwise take hours. */
static bool is_too_long(const char *text) {
    return strnlen(text, PATH_MAX) == PATH_MAX;
}

bool kb_place_text(const kb_place *place, const char **text, kb_error *error) {
    *text = kb_syntax_text(place->item);
    if (!*text) {
        return KB_FAIL_AT(place, error, "expected a single value, but got %s",
                          cJSON_IsArray(place->item) ? "a list" : "an object");
    }
    return !is_too_long(*text) ||
           KB_FAIL_AT(place, error, "the text is too long: the limit is %d bytes", PATH_MAX - 1);
}

bool kb_is_annotation(const char *key) {
    return !is_too_long(key) && kb_word_index(key, annotations) >= 0;
}

static bool fail_unknown_key(const kb_place *member, const char *const *keys, size_t key_count,
                             kb_error *error) {
    kb_strings valid = {0};
    for (size_t i = 0; i < key_count; i++) {
        if (keys[i]) {
            kb_strings_add(&valid, keys[i]);
        }
    }
    kb_fail_unknown(error, "key", member->item->string, &valid);
    return KB_BLAME(member, error);
}

static kb_place *slot_of(const char *key, const char *const *keys, size_t key_count, kb_place *members) {
    kb_span span = kb_trim(key);
    for (size_t i = 0; i < key_count; i++) {
        if (keys[i] && kb_span_is(span, keys[i])) {
            return &members[i];
        }
    }
    return NULL;
}

bool kb_place_members(const kb_place *object, const char *const *keys, size_t key_count, bool others_allowed,
                      kb_place *members, kb_error *error) {
    kb_place remarks[KB_COUNT(annotations)] = {0};
    memset(members, 0, key_count * sizeof *members);
    for (kb_place member = kb_place_first(object); member.item; kb_place_next(&member)) {
        const char *key = member.item->string;
        if (is_too_long(key)) {
            return KB_FAIL_AT(&member, error, "the key is too long");
        }
        kb_place *slot = slot_of(key, keys, key_count, members);
        slot = slot ? slot : slot_of(key, annotations, KB_COUNT(annotations), remarks);
        if (!slot && !others_allowed) {
            return fail_unknown_key(&member, keys, key_count, error);
        }
        if (slot && slot->item) {
            return KB_FAIL_AT(&member, error, "duplicate key \"%.80s\", first given on line %d", key,
                              kb_syntax_line(slot->item));
        }
        if (slot) {
            *slot = member;
        }
    }
    return true;
}
