#include "family/rules.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "base/words.h"
#include "spec/case.h"
#include "spec/keys.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define REFUSE(...) KB_FAIL(error, KB_EXIT_USAGE, __VA_ARGS__)

enum {
    LONGEST_NAME = 40,
    LONGEST_CHAIN_WORD = 16, /* so that a whole chain fits in a kb_digits */
};

static bool is_made_of(const char *text, const char *characters, size_t longest) {
    return text && *text && !text[strspn(text, characters)] && strlen(text) <= longest;
}

bool kb_is_identifier(const char *name) {
    return is_made_of(name, LETTERS "0123456789_", LONGEST_NAME) && strchr(LETTERS, *name);
}

void kb_field_complete(kb_field *field) {
    if (field->type == KB_FIELD_INT && field->role == KB_SETTING && !field->fallback && !field->edge_values) {
        field->role = KB_AXIS;
    }
    field->max = field->max == 0 && field->min >= 0 ? INT64_MAX : field->max;
    field->help = field->help ? field->help : "";
}

static bool has_free_name(const kb_family *family, int index, kb_error *error) {
    /* What a spec gives a meaning to, besides the fields of every family. */
    static const char *const reserved[] = {"family", "problems", "defaults", "description", "comment", NULL};
    const char *name = family->fields[index].name;
    if (!kb_is_identifier(name)) {
        return REFUSE("field %d is named \"%.80s\", but a name must be " KB_IDENTIFIER_RULE, index,
                      name ? name : "");
    }
    if (kb_key_find(&(kb_family){0}, name) >= 0 || kb_word_index(name, reserved) >= 0) {
        return REFUSE("a field can't be named %s: that name is reserved, as specs give it a meaning", name);
    }
    for (int i = 0; i < index; i++) {
        if (strcasecmp(name, family->fields[i].name) == 0) {
            return REFUSE("duplicate field: two are named %s", name);
        }
    }
    return true;
}

static bool has_sound_words(const kb_field *field, kb_error *error) {
    const bool chain = field->type == KB_FIELD_CHAIN;
    if (!chain && field->type != KB_FIELD_WORD) {
        return !field->words || REFUSE("it has words, so its type must be KB_FIELD_WORD or KB_FIELD_CHAIN");
    }
    if (!field->words || !field->words[0]) {
        return REFUSE("it has no words");
    }
    const int longest = chain ? LONGEST_CHAIN_WORD : LONGEST_NAME;
    for (int i = 0; field->words[i]; i++) {
        const char *word = field->words[i];
        if (i == UINT8_MAX || !is_made_of(word, LETTERS "0123456789_.-", (size_t)longest)) {
            return REFUSE(
                "word %d can't be used: a field has up to 255 words and then NULL, each of up to %d "
                "letters, digits and _ . -",
                i, longest);
        }
        if (kb_word_index(word, field->words) < i || kb_word_is(word, "null") ||
            (chain && kb_word_is(word, "none"))) {
            return REFUSE("the word %s is reserved, or is there twice", word);
        }
    }
    return true;
}

static bool has_sound_values(const kb_field *field, kb_error *error) {
    kb_value value;
    if (field->derive && !field->fallback) {
        return REFUSE("it has `derive`, so its fallback must name that default, such as \"tight\"");
    }
    if (!field->derive && field->fallback && !kb_field_parse(field, field->fallback, &value, error)) {
        kb_error_prefix(error, "its default");
        return false;
    }
    kb_strings texts = {0};
    kb_strings_split(&texts, field->edge_values ? field->edge_values : "", " ");
    bool valid = true;
    for (size_t i = 0; i < texts.count && valid; i++) {
        valid = kb_field_parse(field, texts.items[i], &value, error);
    }
    kb_strings_free(&texts);
    if (!valid) {
        kb_error_prefix(error, "its edge_values");
    }
    return valid;
}

static bool is_sound_field(const kb_field *field, kb_error *error) {
    if ((unsigned)field->type > KB_FIELD_SHAPE || (unsigned)field->role > KB_FIXED) {
        return REFUSE("its type or its role is none that this kbench knows");
    }
    if (field->type != KB_FIELD_INT && (field->role == KB_AXIS || field->role == KB_STRIDE || field->infer)) {
        return REFUSE("only a KB_FIELD_INT can be an axis or a stride, or be inferred");
    }
    if (field->role == KB_STRIDE && !field->fallback) {
        return REFUSE("a stride needs a default, from which the sweep goes upwards");
    }
    if (field->role != KB_SETTING && field->edge_values) {
        return REFUSE("only a KB_SETTING has edge_values");
    }
    if (field->min > field->max) {
        return REFUSE("its min is above its max");
    }
    return has_sound_words(field, error) && has_sound_values(field, error);
}

bool kb_family_is_sound(const kb_family *family, kb_error *error) {
    if (!family->describe || !family->reference) {
        return REFUSE("it has no %s function", family->describe ? "reference" : "describe");
    }
    if (!family->bind != !family->problem_size) {
        return REFUSE("bind and problem_size go together; with neither, variants get a kb_arguments");
    }
    for (int i = 0; i < family->field_count; i++) {
        if (!has_free_name(family, i, error)) {
            return false;
        }
        if (!is_sound_field(&family->fields[i], error)) {
            kb_error_prefix(error, "field %s", family->fields[i].name);
            return false;
        }
    }
    return true;
}
