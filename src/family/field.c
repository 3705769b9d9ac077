#include "family/field.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/words.h"
#include "family/calls.h"
#include "family/registry.h"

/* Other names for a word. Each counts only in a field that has that word. */
static const struct {
    const char *word;
    const char *aliases[5];
} spellings[] = {
    {"f16", {"float16", "fp16", "half"}},
    {"bf16", {"bfloat16"}},
    {"f32", {"float32", "fp32", "float", "single"}},
    {"f64", {"float64", "fp64", "double"}},
    {"u8", {"uint8"}},
    {"s8", {"int8", "i8"}},
    {"s16", {"int16", "i16"}},
    {"s32", {"int32", "i32"}},
    {"s64", {"int64", "i64"}},
    {"c64", {"complex64"}},
    {"c128", {"complex128"}},
    {"bool", {"boolean"}},
    {"row", {"row_major", "row-major", "rowmajor"}},
    {"col", {"col_major", "col-major", "colmajor", "column"}},
};

/* False at even places, true at odd ones. */
static const char *const truth_words[] = {"false", "true", "0", "1", "no", "yes", "off", "on", NULL};

/* Whether a strtod-like call that stopped at `end` read all of `span`, and no hexadecimal, inf or nan. */
static bool is_decimal(kb_span span, const char *end) {
    return span.length > 0 && end == span.start + span.length &&
           strspn(span.start, "0123456789+-.eE") == (size_t)span.length;
}

bool kb_parse_whole(const char *text, int64_t *whole, kb_error *error) {
    kb_span span = kb_trim(text);
    char *end = NULL;
    errno = 0;
    *whole = strtoll(span.start, &end, 10);
    if (errno == 0 && is_decimal(span, end)) {
        return true;
    }
    errno = 0;
    /* long double holds every 64-bit integer on both x86-64 and AArch64. */
    long double number = strtold(span.start, &end);
    if (!is_decimal(span, end)) {
        return KB_FAIL(error, KB_EXIT_USAGE, "expected a whole number, but got \"%.80s\"", text);
    }
    if (fabsl(number) >= 0x1p63L) {
        return KB_FAIL(error, KB_EXIT_USAGE, "%.80s is too large: it overflows 64 bits with a sign", text);
    }
    if (errno != 0 || number != truncl(number)) {
        return KB_FAIL(error, KB_EXIT_USAGE, "expected a whole number, but %.80s is a fraction", text);
    }
    *whole = (int64_t)number;
    return true;
}

bool kb_parse_real(const char *text, double *real, kb_error *error) {
    kb_span span = kb_trim(text);
    char *end = NULL;
    errno = 0;
    *real = strtod(span.start, &end);
    if (!is_decimal(span, end)) {
        return KB_FAIL(error, KB_EXIT_USAGE, "expected a finite number, but got \"%.80s\"", text);
    }
    if (errno != 0) {
        return KB_FAIL(error, KB_EXIT_USAGE, "%.80s is too %s for f32", text,
                       isinf(*real) ? "large" : "near 0");
    }
    return true;
}

static bool parse_f32(const char *text, double *real, kb_error *error) {
    double wide = 0;
    if (!kb_parse_real(text, &wide, error)) {
        return false;
    }
    /* From the text again: rounding twice can give the neighbouring f32. */
    float rounded = strtof(kb_trim(text).start, NULL);
    if (isinf(rounded) || (rounded == 0 && wide != 0)) {
        return KB_FAIL(error, KB_EXIT_USAGE, "%.80s is too %s for f32", text,
                       rounded == 0 ? "near 0" : "large");
    }
    /* -0 becomes 0, so that one case has one id. */
    *real = rounded == 0 ? 0 : rounded;
    return true;
}

static bool parse_truth(const char *text, int64_t *whole, kb_error *error) {
    int index = kb_word_index(text, truth_words);
    if (index < 0) {
        return KB_FAIL(error, KB_EXIT_USAGE, "expected true or false, but got \"%.80s\"", text);
    }
    *whole = index % 2;
    return true;
}

static bool parse_word(const kb_field *field, const char *text, int64_t *whole, kb_error *error) {
    int index = kb_word_index(text, field->words);
    for (size_t i = 0; index < 0 && i < KB_COUNT(spellings); i++) {
        if (kb_word_index(text, spellings[i].aliases) >= 0) {
            index = kb_word_index(spellings[i].word, field->words);
        }
    }
    *whole = index;
    return index >= 0 || kb_fail_unknown_word(error, "word", text, field->words);
}

static bool parse_chain(const kb_field *field, const char *text, kb_value *value, kb_error *error) {
    *value = (kb_value){0};
    if (kb_word_is(text, "none") || kb_word_is(text, "")) {
        return true;
    }
    char *copy = kb_copy(text), *rest = copy;
    bool valid = true;
    for (int count = 0; rest && valid; count++) {
        int64_t index = 0;
        valid = count < KB_MAX_CHAIN
                    ? parse_word(field, strsep(&rest, "+"), &index, error)
                    : KB_FAIL(error, KB_EXIT_USAGE, "too many words: the limit is %d", KB_MAX_CHAIN);
        if (valid) {
            value->chain[count] = (uint8_t)(index + 1);
        }
    }
    free(copy);
    return valid;
}

bool kb_field_check_range(const kb_field *field, int64_t whole, kb_error *error) {
    if (whole < field->min) {
        return KB_FAIL(error, KB_EXIT_USAGE, "%" PRId64 " is %s: the least allowed is %" PRId64, whole,
                       whole < 0 && field->min >= 0 ? "negative" : "too small", field->min);
    }
    if (whole > field->max) {
        return KB_FAIL(error, KB_EXIT_USAGE, "%" PRId64 " is too large: the limit is %" PRId64, whole,
                       field->max);
    }
    return true;
}

/* Returns the length of the x, X or multiplication sign at `text`, or 0. */
static size_t sign_length(const char *text) {
    return *text == 'x' || *text == 'X' ? 1 : strncmp(text, "\xc3\x97", 2) == 0 ? 2 : 0;
}

static bool parse_length(const char *start, const char *end, int64_t *length, kb_error *error) {
    const kb_field any_length = {.type = KB_FIELD_INT, .max = INT64_MAX};
    char *text = kb_must(strndup(start, (size_t)(end - start)));
    const bool valid =
        kb_parse_whole(text, length, error) && kb_field_check_range(&any_length, *length, error);
    free(text);
    return valid;
}

static bool parse_shape(const char *text, kb_value *value, kb_error *error) {
    kb_shape shape = {0};
    for (const char *start = text, *end = text;; start = end += sign_length(end)) {
        while (*end && !sign_length(end)) {
            end++;
        }
        if (shape.rank == KB_MAX_RANK) {
            return KB_FAIL(error, KB_EXIT_USAGE, "\"%.80s\" has too many axes: the limit is %d", text,
                           KB_MAX_RANK);
        }
        if (!parse_length(start, end, &shape.lengths[shape.rank++], error)) {
            kb_error_prefix(error, "\"%.80s\" is no shape, such as 4096 or 64x1x32", text);
            return false;
        }
        if (!*end) {
            *value = kb_shape_value(&shape);
            return true;
        }
    }
}

bool kb_field_parse(const kb_field *field, const char *text, kb_value *value, kb_error *error) {
    switch (field->type) {
    case KB_FIELD_INT:
        return kb_parse_whole(text, &value->whole, error) && kb_field_check_range(field, value->whole, error);
    case KB_FIELD_REAL:
        return parse_f32(text, &value->real, error);
    case KB_FIELD_BOOL:
        return parse_truth(text, &value->whole, error);
    case KB_FIELD_CHAIN:
        return parse_chain(field, text, value, error);
    case KB_FIELD_SHAPE:
        return parse_shape(text, value, error);
    case KB_FIELD_WORD:
        break;
    }
    return parse_word(field, text, &value->whole, error);
}

bool kb_field_default(const kb_field *field, const kb_value *values, kb_value *value) {
    if (field->derive) {
        *value = kb_field_derive(field, values);
        return true;
    }
    kb_error unused;
    return field->fallback && kb_field_parse(field, field->fallback, value, &unused);
}

static void print_f32(float real, kb_digits *digits) {
    /* %g drops trailing zeros, and a normal number that has a shorter text gets it from FLT_DIG digits too.
     */
    for (int precision = isnormal(real) ? FLT_DIG : 1; precision <= FLT_DECIMAL_DIG; precision++) {
        snprintf(digits->text, sizeof digits->text, "%.*g", precision, real);
        if (strtof(digits->text, NULL) == real) {
            break;
        }
    }
    if (strchr(digits->text, 'e')) {
        /* The same digits, but 1000000 for 1e+06. */
        snprintf(digits->text, sizeof digits->text, "%.*g", FLT_DECIMAL_DIG, strtod(digits->text, NULL));
    }
}

static void print_chain(const kb_field *field, kb_value value, kb_digits *digits) {
    size_t used = 0;
    for (int i = 0; i < KB_MAX_CHAIN && value.chain[i] && used < sizeof digits->text; i++) {
        used += (size_t)snprintf(digits->text + used, sizeof digits->text - used, "%s%s", i ? "+" : "",
                                 field->words[value.chain[i] - 1]);
    }
}

static void print_shape(const kb_shape *shape, kb_digits *digits) {
    size_t used = 0;
    for (int axis = 0; axis < shape->rank && used < sizeof digits->text; axis++) {
        used += (size_t)snprintf(digits->text + used, sizeof digits->text - used, "%s%" PRId64,
                                 axis ? "x" : "", shape->lengths[axis]);
    }
}

const char *kb_field_text(const kb_field *field, kb_value value, kb_digits *digits) {
    switch (field->type) {
    case KB_FIELD_INT:
        snprintf(digits->text, sizeof digits->text, "%" PRId64, value.whole);
        return digits->text;
    case KB_FIELD_REAL:
        print_f32((float)value.real, digits);
        return digits->text;
    case KB_FIELD_BOOL:
        return truth_words[value.whole != 0];
    case KB_FIELD_CHAIN:
        print_chain(field, value, digits);
        return value.whole ? digits->text : "none";
    case KB_FIELD_SHAPE:
        print_shape(value.shape, digits);
        return digits->text;
    case KB_FIELD_WORD:
        break;
    }
    return field->words[value.whole];
}
