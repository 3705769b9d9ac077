#include "base/words.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

enum {
    LONGEST_COMPARED = 64,
    SHORT_WORD = 6,
};

static const char no_break_space[] = "\xc2\xa0";

kb_span kb_trim(const char *text) {
    while (isspace((unsigned char)*text) || strncmp(text, no_break_space, 2) == 0) {
        text += isspace((unsigned char)*text) ? 1 : 2;
    }
    size_t length = strnlen(text, INT_MAX);
    for (;;) {
        if (length >= 1 && isspace((unsigned char)text[length - 1])) {
            length -= 1;
        } else if (length >= 2 && strncmp(text + length - 2, no_break_space, 2) == 0) {
            length -= 2;
        } else {
            return (kb_span){text, (int)length};
        }
    }
}

char *kb_trimmed_copy(const char *text) {
    kb_span span = kb_trim(text);
    return kb_must(strndup(span.start, (size_t)span.length));
}

size_t kb_identifier_length(const char *text) {
    size_t length = 0;
    while (text[length] == '_' || (length ? isalnum : isalpha)((unsigned char)text[length])) {
        length++;
    }
    return length;
}

bool kb_is_ascii(const char *text) {
    while (*text && (unsigned char)*text < 0x80) {
        text++;
    }
    return *text == '\0';
}

bool kb_span_is(kb_span span, const char *word) {
    /* Most words differ in their first letter, which is cheap to see; bit 5 is the letter case. */
    if (span.length > 0 && (span.start[0] | 0x20) != (word[0] | 0x20)) {
        return false;
    }
    return strncasecmp(span.start, word, (size_t)span.length) == 0 && word[span.length] == '\0';
}

bool kb_word_is(const char *text, const char *word) {
    return kb_span_is(kb_trim(text), word);
}

int kb_word_index(const char *text, const char *const *words) {
    kb_span span = kb_trim(text);
    for (int i = 0; words[i]; i++) {
        if (kb_span_is(span, words[i])) {
            return i;
        }
    }
    return -1;
}

static int least(int first, int second) {
    return first < second ? first : second;
}

static bool same_letter(char first, char second) {
    return tolower((unsigned char)first) == tolower((unsigned char)second);
}

/* A finger slips to the next key. Any other letter was meant, as in amx for avx, and costs more. */
static int replacement_cost(char typed, char meant) {
    const char pair[] = {(char)tolower((unsigned char)typed), (char)tolower((unsigned char)meant), '\0'},
               reversed[] = {pair[1], pair[0], '\0'};
    const char *const rows = "qwertyuiop\nasdfghjkl\nzxcvbnm\n-_ \n";
    return pair[0] == pair[1] ? 0 : strstr(rows, pair) || strstr(rows, reversed) ? 1 : 2;
}

/* Insertions, deletions, replacements and swaps of neighbours that turn one into the other. */
static int edit_distance(kb_span text, const char *word) {
    int rows = least(text.length, LONGEST_COMPARED), cols = (int)strnlen(word, LONGEST_COMPARED);
    int cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {{0}};
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= cols; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            int replaced = cost[i - 1][j - 1] + replacement_cost(text.start[i - 1], word[j - 1]);
            cost[i][j] = least(replaced, least(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(text.start[i - 1], word[j - 2]) &&
                same_letter(text.start[i - 2], word[j - 1])) {
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
            }
        }
    }
    return cost[rows][cols];
}

static bool has_digit(kb_span text) {
    return strcspn(text.start, "0123456789") < (size_t)text.length;
}

static bool same_digits(kb_span text, const char *word) {
    for (const char *at = text.start;; at++, word++) {
        at += strcspn(at, "0123456789");
        word += strcspn(word, "0123456789");
        if (*at != *word || !*word) {
            return *at == *word;
        }
    }
}

/* As lte has lt, and dgemm gemm. A plural or a doubled letter is still a slip. */
static bool adds_to(kb_span text, const char *word) {
    const char *found = strcasestr(text.start, word);
    const int length = (int)strlen(word);
    if (!found || text.length <= length) {
        return false;
    }
    const int extra = found == text.start ? length : 0;
    return text.length > length + 1 || !(same_letter(text.start[extra], text.start[extra ? extra - 1 : 1]) ||
                                         (extra && text.start[extra] == 's'));
}

/* Among types and ISAs, every digit and a leading letter make another thing: f16 is no slip for bf16. */
static int most_edits(kb_span text, const char *word) {
    const kb_span whole = {word, (int)strlen(word)};
    const int longer = whole.length > text.length ? whole.length : text.length;
    if (adds_to(text, word)) {
        return 0;
    }
    if (has_digit(text)) {
        return same_digits(text, word) && same_letter(*text.start, *word);
    }
    return has_digit(whole) && text.length > 2 ? 2 : longer <= SHORT_WORD ? longer > 1 : longer / 2;
}

const char *kb_nearest_word(const char *text, const kb_strings *valid) {
    kb_span span = kb_trim(text);
    const char *nearest = NULL;
    int nearest_distance = INT_MAX;
    for (size_t i = 0; i < valid->count; i++) {
        const int distance = edit_distance(span, valid->items[i]);
        if (distance <= most_edits(span, valid->items[i]) && distance < nearest_distance) {
            nearest = valid->items[i];
            nearest_distance = distance;
        }
    }
    return nearest;
}

bool kb_fail_unknown(kb_error *error, const char *what, const char *text, kb_strings *valid) {
    const char *nearest = kb_nearest_word(text, valid);
    char *hint = nearest ? kb_format("; did you mean \"%s\"?", nearest) : kb_copy("");
    char *all = kb_strings_join(valid, ", ");
    kb_error_set(error, KB_EXIT_USAGE, "unknown %s \"%.80s\"%s (valid: %s)", what, text, hint, all);
    free(all);
    free(hint);
    kb_strings_free(valid);
    return false;
}

bool kb_fail_unknown_word(kb_error *error, const char *what, const char *text, const char *const *words) {
    kb_strings valid = {0};
    for (; *words; words++) {
        kb_strings_add(&valid, *words);
    }
    return kb_fail_unknown(error, what, text, &valid);
}
