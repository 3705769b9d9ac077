#include "spec/keys.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/words.h"

static const char *const cache_words[] = {"hot", "cold", NULL};

/* In the order of their keys. The last three hold text, so only their names and help count. family/rules.c
 * keeps a family from taking these names. */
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

enum {
    FROM,
    TO,
    STEP,
    TIMES,
    RANGE_KEYS
};

static const char *const range_keys[RANGE_KEYS] = {"from", "to", "step", "times"};

/* The part of a step by which rounding may miss the end of a real range, or 0 within it. */
static const double step_tolerance = 1e-9;

typedef struct reader {
    const kb_family *family;
    int key;
    kb_choices *values;
    kb_error *error;
} reader;

typedef struct range {
    const kb_place *place;
    kb_value from, to, by;
    bool multiplies;
} range;

static bool has_room(const reader *in, const kb_place *place, double more) {
    return (double)in->values->count + more <= KB_MAX_CASES ||
           KB_FAIL_AT(place, in->error, "too many cases: this sweeps %.15g values, and the limit is 100,000",
                      (double)in->values->count + more);
}

static bool add_choice(const reader *in, const kb_place *place, kb_choice choice) {
    if (!has_room(in, place, 1)) {
        return false;
    }
    KB_APPEND(in->values->choices, in->values->count, choice);
    return true;
}

static bool add_wholes(const reader *in, const range *span) {
    int64_t value = span->from.whole, last = span->to.whole, by = span->by.whole;
    uint64_t steps = span->multiplies ? 0 : ((uint64_t)last - (uint64_t)value) / (uint64_t)by;
    if (!has_room(in, span->place, (double)steps + 1)) {
        return false;
    }
    const bool lengths = kb_key_field(in->family, in->key)->type == KB_FIELD_SHAPE;
    for (bool overflowed = false; !overflowed && value <= last;) {
        const kb_value chosen =
            lengths ? kb_shape_value(&(kb_shape){1, {value}}) : (kb_value){.whole = value};
        if (!add_choice(in, span->place, (kb_choice){.kind = KB_CHOICE_VALUE, .value = chosen})) {
            return false;
        }
        overflowed = span->multiplies ? __builtin_mul_overflow(value, by, &value)
                                      : __builtin_add_overflow(value, by, &value);
    }
    return true;
}

static bool add_reals(const reader *in, const range *span) {
    double from = span->from.real, to = span->to.real, by = span->by.real;
    double steps = floor((span->multiplies ? log(to / from) / log(by) : (to - from) / by) + step_tolerance);
    if (!has_room(in, span->place, steps + 1)) {
        return false;
    }
    for (int step = 0; step <= (int)steps; step++) {
        double value = fmin(to, span->multiplies ? from * pow(by, step) : from + by * step);
        bool is_zero = step > 0 && !span->multiplies && fabs(value) < by * step_tolerance;
        kb_digits digits;
        /* 15 digits drop the noise of the sum, so that 0.1 + 0.2 reads as 0.3 would. */
        snprintf(digits.text, sizeof digits.text, "%.15g", is_zero ? 0 : value);
        kb_choice choice;
        if (!kb_choice_parse(in->family, in->key, digits.text, &choice, in->error)) {
            return KB_BLAME(span->place, in->error);
        }
        KB_APPEND(in->values->choices, in->values->count, choice);
    }
    return true;
}

/* An end must be a valid value of the key too. */
static bool read_number(const reader *in, const kb_place *place, bool is_end, kb_value *number) {
    const char *text = NULL;
    if (!kb_place_text(place, &text, in->error)) {
        return false;
    }
    bool real = kb_key_field(in->family, in->key)->type == KB_FIELD_REAL;
    bool ok = real ? kb_parse_real(text, &number->real, in->error)
                   : kb_parse_whole(text, &number->whole, in->error);
    kb_value unused;
    return (ok && (!is_end || kb_key_parse(in->family, in->key, text, &unused, in->error))) ||
           KB_BLAME(place, in->error);
}

static bool exceeds(bool real, kb_value number, int bound) {
    return real ? number.real > bound : number.whole > bound;
}

static const char *range_fault(const range *span, bool real) {
    if (real ? span->from.real > span->to.real : span->from.whole > span->to.whole) {
        return "the range is empty: \"from\" is above \"to\"";
    }
    if (!span->multiplies) {
        return exceeds(real, span->by, 0) ? NULL : "\"step\" must be above 0";
    }
    if (!exceeds(real, span->by, 1)) {
        return "\"times\" must be above 1";
    }
    return exceeds(real, span->from, 0) ? NULL : "with \"times\", \"from\" must be above 0";
}

static bool add_range(const reader *in, const kb_place *place) {
    const kb_field *field = kb_key_field(in->family, in->key);
    bool real = field->type == KB_FIELD_REAL;
    if (!real && field->type != KB_FIELD_INT && field->type != KB_FIELD_SHAPE) {
        return KB_FAIL_AT(place, in->error, "%s is not a number, so it takes a list, not a range",
                          field->name);
    }
    kb_place parts[RANGE_KEYS];
    if (!kb_place_members(place, range_keys, RANGE_KEYS, false, parts, in->error)) {
        return false;
    }
    if (!kb_place_is_set(&parts[FROM]) || !kb_place_is_set(&parts[TO])) {
        return KB_FAIL_AT(place, in->error, "the range is missing \"%s\"",
                          range_keys[kb_place_is_set(&parts[FROM]) ? TO : FROM]);
    }
    range span = {.place = place, .multiplies = kb_place_is_set(&parts[TIMES])};
    if (span.multiplies && kb_place_is_set(&parts[STEP])) {
        return KB_FAIL_AT(place, in->error, "a range takes \"step\" or \"times\", not both");
    }
    const kb_place *by = &parts[span.multiplies ? TIMES : STEP];
    span.by = real ? (kb_value){.real = 1} : (kb_value){.whole = 1};
    if (!read_number(in, &parts[FROM], true, &span.from) || !read_number(in, &parts[TO], true, &span.to) ||
        (kb_place_is_set(by) && !read_number(in, by, false, &span.by))) {
        return false;
    }
    const char *fault = range_fault(&span, real);
    if (fault) {
        return KB_FAIL_AT(place, in->error, "%s", fault);
    }
    return real ? add_reals(in, &span) : add_wholes(in, &span);
}

static bool add_entry(const reader *in, const kb_place *entry) {
    if (cJSON_IsObject(entry->item)) {
        return add_range(in, entry);
    }
    const char *text = NULL;
    kb_choice choice;
    if (!kb_place_text(entry, &text, in->error)) {
        return false;
    }
    if (!kb_choice_parse(in->family, in->key, text, &choice, in->error)) {
        return KB_BLAME(entry, in->error);
    }
    return add_choice(in, entry, choice);
}

/* A single value counts as a list of one. */
static bool first_entry(const reader *in, const kb_place *place, kb_place *entry) {
    *entry = cJSON_IsArray(place->item) ? kb_place_first(place) : *place;
    return entry->item || KB_FAIL_AT(place, in->error, "the list is empty");
}

static void next_entry(const kb_place *place, kb_place *entry) {
    if (cJSON_IsArray(place->item)) {
        kb_place_next(entry);
    } else {
        entry->item = NULL;
    }
}

static bool add_inherited(const reader *in, const kb_place *inherited) {
    if (!inherited->item) {
        KB_APPEND(in->values->choices, in->values->count, (kb_choice){.kind = KB_CHOICE_DEFAULT});
        return true;
    }
    kb_place entry;
    bool ok = first_entry(in, inherited, &entry);
    for (; ok && entry.item; next_entry(inherited, &entry)) {
        ok = add_entry(in, &entry);
    }
    return ok;
}

bool kb_choices_read(const kb_family *family, int key, const kb_place *given, const kb_place *inherited,
                     kb_choices *values, kb_error *error) {
    const reader in = {family, key, values, error};
    *values = (kb_choices){0};
    if (!given->item) {
        return add_inherited(&in, inherited);
    }
    kb_place entry;
    bool ok = first_entry(&in, given, &entry);
    for (; ok && entry.item; next_entry(given, &entry)) {
        ok = cJSON_IsNull(entry.item) ? has_room(&in, &entry, 1) && add_inherited(&in, inherited)
                                      : add_entry(&in, &entry);
    }
    return ok;
}
