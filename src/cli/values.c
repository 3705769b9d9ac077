#include "cli/values.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/accept.h"
#include "base/files.h"
#include "base/words.h"
#include "family/field.h"
#include "run/glue.h"
#include "run/plan.h"

bool kb_read_flag(const char *text, void *member, kb_error *error) {
    (void)text, (void)error;
    *(bool *)member = true;
    return true;
}

bool kb_read_text(const char *text, void *member, kb_error *error) {
    *(const char **)member = text;
    return *text || KB_FAIL(error, KB_EXIT_USAGE, "the value is empty");
}

/* A program may be a script, which kbench runs and never reads, and which no output may replace. */
bool kb_read_programs(const char *text, void *member, kb_error *error) {
    kb_inputs_add(text);
    return kb_read_repeated(text, member, error);
}

bool kb_read_command_line(const char *text, void *member, kb_error *error) {
    kb_strings words = {0};
    kb_strings_split(&words, text, " \t");
    for (size_t i = 0; i < words.count; i++) {
        kb_inputs_add(words.items[i]);
    }
    kb_strings_free(&words);
    return kb_read_text(text, member, error);
}

bool kb_read_repeated(const char *text, void *member, kb_error *error) {
    kb_strings_add(member, text);
    return *text || KB_FAIL(error, KB_EXIT_USAGE, "the value is empty");
}

bool kb_read_list(const char *text, void *member, kb_error *error) {
    kb_strings *list = member;
    const size_t before = list->count;
    kb_strings_split(list, text, ", ");
    return list->count > before || KB_FAIL(error, KB_EXIT_USAGE, "the value is empty");
}

bool kb_read_clauses(const char *text, void *member, kb_error *error) {
    kb_strings_split(member, text, ",");
    return text[strspn(text, ", ")] || KB_FAIL(error, KB_EXIT_USAGE, "the value is empty");
}

bool kb_read_allowances(const char *text, void *member, kb_error *error) {
    const kb_strings *list = member;
    bool valid = kb_read_list(text, member, error);
    for (size_t i = 0; i < list->count && valid; i++) {
        valid = kb_allowance_parse(list->items[i], &(const char *){NULL}, &(int64_t){0}, error);
    }
    return valid;
}

bool kb_read_is_finite(const char *text, void *member, kb_error *error) {
    static const char *const kinds[] = {"all", "finite", NULL};
    *(bool *)member = kb_word_index(text, kinds) == 1;
    return kb_word_index(text, kinds) >= 0 || kb_fail_unknown_word(error, "kind", text, kinds);
}

static bool read_positive(const char *text, size_t length, double most, double *value, kb_error *error) {
    char *digits = kb_format("%.*s", (int)length, text);
    const bool parsed = kb_parse_real(digits, value, error);
    free(digits);
    return parsed && ((*value > 0 && *value <= most) ||
                      KB_FAIL(error, KB_EXIT_USAGE, "%s is not above 0 and at most %g", text, most));
}

/* Where the letters at the end start. */
static size_t unit_start(const char *text) {
    size_t length = strlen(text);
    while (length > 0 && (isalpha((unsigned char)text[length - 1]) || text[length - 1] & 0x80)) {
        length--;
    }
    return length;
}

bool kb_read_seconds(const char *text, void *member, kb_error *error) {
    static const char *const units[] = {"", "s", "ms", "us", "µs", "min", NULL};
    static const double seconds[] = {1, 1, 1e-3, 1e-6, 1e-6, 60};
    const size_t length = unit_start(text);
    const int unit = kb_word_index(text + length, units);
    if (unit < 0 || length == 0) {
        return KB_FAIL(error, KB_EXIT_USAGE, "\"%s\" is not a time such as 2, 1.5s, 100ms, 50us or 1min",
                       text);
    }
    const bool parsed = read_positive(text, length, 1e6 / seconds[unit], member, error);
    *(double *)member *= seconds[unit];
    return parsed;
}

/* Reads "5" or "5%", up to `most`. 0 is refused unless `zero`. */
static bool parse_percent(const char *text, bool zero, double most, double *percent, kb_error *error) {
    const size_t length = strlen(text);
    char *digits =
        kb_format("%.*s", (int)(length > 0 && text[length - 1] == '%' ? length - 1 : length), text);
    const bool parsed = kb_parse_real(digits, percent, error);
    free(digits);
    return (parsed && (*percent > 0 || (zero && *percent == 0)) && *percent <= most) ||
           KB_FAIL(error, KB_EXIT_USAGE, "\"%s\" is not a percentage %s and at most %.0f", text,
                   zero ? "of at least 0" : "above 0", most);
}

bool kb_read_percent(const char *text, void *member, kb_error *error) {
    return parse_percent(text, false, 1e4, member, error);
}

bool kb_read_percent_or_0(const char *text, void *member, kb_error *error) {
    return parse_percent(text, true, 1e6, member, error);
}

bool kb_read_is_json(const char *text, void *member, kb_error *error) {
    *(bool *)member = strcmp(text, "json") == 0;
    return *(bool *)member || strcmp(text, "table") == 0 ||
           KB_FAIL(error, KB_EXIT_USAGE, "it is table or json here, not \"%s\"", text);
}

bool kb_read_accept_file(const char *text, void *member, kb_error *error) {
    return kb_accept_load("--accept", text, member, error);
}

bool kb_read_shard(const char *text, void *member, kb_error *error) {
    return kb_shard_parse(text, member, error);
}

bool kb_read_target(const char *text, void *member, kb_error *error) {
    return kb_target_parse(text, member, error);
}

bool kb_read_size(const char *text, void *member, kb_error *error) {
    static const char *const units[] = {"",    "b", "b",  "k",   "kb", "kib", "m",   "mb",
                                        "mib", "g", "gb", "gib", "t",  "tb",  "tib", NULL};
    const size_t length = unit_start(text);
    const int unit = kb_word_index(text + length, units);
    if (unit < 0 || length == 0) {
        return KB_FAIL(error, KB_EXIT_USAGE, "\"%s\" is not a size such as 512M or 4G", text);
    }
    const bool parsed = read_positive(text, length, 1e19, member, error);
    *(double *)member *= (double)((int64_t)1 << (unit / 3 * 10));
    return parsed;
}

bool kb_read_seed(const char *text, void *member, kb_error *error) {
    int64_t seed = 0;
    if (!kb_parse_whole(text, &seed, error)) {
        return false;
    }
    *(uint64_t *)member = (uint64_t)seed;
    return seed >= 0 || KB_FAIL(error, KB_EXIT_USAGE, "%s is negative", text);
}

bool kb_read_level(const char *text, void *member, kb_error *error) {
    const int level = kb_word_index(text, kb_level_names);
    *(kb_level *)member = level < 0 ? KB_LEVEL_NORMAL : (kb_level)level;
    return level >= 0 || kb_fail_unknown_word(error, "level", text, kb_level_names);
}

bool kb_read_checks(const char *text, void *member, kb_error *error) {
    bool *skipped = member;
    kb_strings names = {0};
    bool valid = kb_read_list(text, &names, error);
    for (size_t i = 0; i < names.count && valid; i++) {
        const int check = kb_word_index(names.items[i], kb_check_names);
        if (check < 0) {
            valid = kb_fail_unknown_word(error, "check", names.items[i], kb_check_names);
        } else {
            skipped[check] = true;
        }
    }
    kb_strings_free(&names);
    return valid && (memchr(skipped, false, KB_CHECK_COUNT) ||
                     KB_FAIL(error, KB_EXIT_USAGE, "with every check left out, \"pass\" would mean nothing"));
}

bool kb_read_length(const char *text, void *member, kb_error *error) {
    int64_t *length = member;
    return kb_parse_whole(text, length, error) &&
           ((*length >= 1 && *length <= 1 << 24) ||
            KB_FAIL(error, KB_EXIT_USAGE, "%s is not from 1 to 16777216", text));
}

bool kb_read_tokens(const char *text, void *member, kb_error *error) {
    kb_scenario *scenario = member;
    kb_strings items = {0};
    bool valid = kb_read_list(text, &items, error);
    for (size_t i = 0; i < items.count && valid; i++) {
        int64_t tokens = 0;
        size_t place = 0;
        valid = kb_read_length(items.items[i], &tokens, error);
        while (place < scenario->token_count && scenario->tokens[place] != tokens) {
            place++;
        }
        valid = valid && (place < KB_MOST_PHASES ||
                          KB_FAIL(error, KB_EXIT_USAGE, "it takes at most %d", KB_MOST_PHASES));
        if (valid && place == scenario->token_count) {
            scenario->tokens[scenario->token_count++] = tokens;
        }
    }
    kb_strings_free(&items);
    return valid;
}

bool kb_read_weights(const char *text, void *member, kb_error *error) {
    const int type = kb_word_index(text, kb_weight_types);
    *(const char **)member = type < 0 ? NULL : kb_weight_types[type];
    return type >= 0 || kb_fail_unknown_word(error, "type", text, kb_weight_types);
}
