/* What a problem can set: its family's fields, numbered from 0, and the keys that every family has. */
#ifndef KB_SPEC_KEYS_H
#define KB_SPEC_KEYS_H

#include "spec/case.h"
#include "spec/syntax.h"

enum {
    KB_KEY_THREADS = KB_MAX_FIELDS,
    KB_KEY_CACHE,
    KB_KEY_COUNT,
    KB_VALUE_KEYS, /* the keys below this hold a kb_value, and can be swept and copied */
    KB_KEY_NAME = KB_VALUE_KEYS,
    KB_KEY_INPUTS,
    KB_KEY_EXPECT,
    KB_ALL_KEYS,
};

/* What one key is set to. All zeros is its default. */
typedef struct kb_choice {
    enum {
        KB_CHOICE_DEFAULT,
        KB_CHOICE_VALUE,
        KB_CHOICE_COPY,
    } kind;
    int source; /* the key that is copied */
    kb_value value;
} kb_choice;

#define KB_PLUGIN_FAMILY_HINT "a plugin's family needs its --lib, and KB_FAMILIES in that library"

/* Like kb_family_named, with an error that lists the names. */
bool kb_family_parse(const char *text, const kb_family **family, kb_error *error);
/* An inline case that sets just the required fields, allocated. */
char *kb_family_example(const kb_family *family);

/* NULL for a number that `family` doesn't use. */
const kb_field *kb_key_field(const kb_family *family, int key);
/* -1 if there is no such key. */
int kb_key_find(const kb_family *family, const char *text);
/* Adds the names of all keys that aren't in the list yet. */
void kb_key_names(const kb_family *family, kb_strings *names);

/* Like kb_field_parse, for any value key. */
bool kb_key_parse(const kb_family *family, int key, const char *text, kb_value *value, kb_error *error);
/* Reads a value, "=other", or a name for the default ("null", "tight"). */
bool kb_choice_parse(const kb_family *family, int key, const char *text, kb_choice *choice, kb_error *error);

/* What one key of a problem takes: a single value, a range, or a list of those. */
typedef struct kb_choices {
    kb_choice *choices;
    size_t count;
} kb_choices;

/* Gives at least one choice and at most KB_MAX_CASES. `inherited`, the spec's default for the key, stands
 * in where `given` is missing or null. The caller frees `values->choices`, also after an error. */
bool kb_choices_read(const kb_family *family, int key, const kb_place *given, const kb_place *inherited,
                     kb_choices *values, kb_error *error);

#endif
