/* What `tune` prints: the combinations that are out, each case's best, the ranking, and last the answer. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/units.h"
#include "format/text.h"

enum {
    MOST_COMPLAINTS = 3, /* of each sort */
    MOST_ROWS = 10,
    MOST_NAMES = 3,
};

static double number(const cJSON *object, const char *key) {
    return kb_json_number(object, key, NAN);
}

static const char *text(const cJSON *object, const char *key) {
    return kb_json_string(object, key, "");
}

static int count_with(const cJSON *array, const char *key, const char *value) {
    int count = 0;
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, array) {
        count += strcmp(text(item, key), value) == 0;
    }
    return count;
}

/* The line of a compiler's log that has its first error. */
static const char *first_error(const char *log) {
    const char *at = strstr(log, "error:");
    while (at && at > log && at[-1] != '\n') {
        at--;
    }
    return at ? at : log;
}

static void write_unfit(kb_page *page, const cJSON *combinations, const char *status) {
    int count = 0;
    const cJSON *one = NULL;
    cJSON_ArrayForEach (one, combinations) {
        if (strcmp(text(one, "status"), status) != 0 || ++count > MOST_COMPLAINTS) {
            continue;
        }
        const char *error = first_error(text(one, "log"));
        if (kb_json_get(one, "result")) {
            kb_page_outcome(page, text(one, "combination"), kb_json_get(one, "result"));
        } else {
            kb_page_line(page, KB_TONE_WARN, "%s doesn't build: %.*s", text(one, "combination"),
                         (int)strcspn(error, "\n"), error);
        }
    }
    if (count > MOST_COMPLAINTS) {
        kb_page_line(page, KB_TONE_WARN, "The same goes for %d more, which --format json lists.",
                     count - MOST_COMPLAINTS);
    }
}

static void write_field(kb_page *page, const cJSON *tuning) {
    const cJSON *combinations = kb_json_get(tuning, "combinations");
    kb_page_line(page, KB_TONE_PLAIN, "%d of %d combinations build and pass their checks.",
                 count_with(combinations, "status", "pass"), cJSON_GetArraySize(combinations));
    write_unfit(page, combinations, "unbuilt");
    write_unfit(page, combinations, "fail");
    if (kb_json_flag(tuning, "same_code")) {
        kb_page_line(
            page, KB_TONE_WARN,
            "They all compile to the same code. Does the source use the macros, and define them only "
            "under #ifndef?");
    }
    kb_page_noise(page, "Noise", kb_json_get(tuning, "machine"));
}

/* "A, B, C and 2 more", of those that share the first place. Allocated. */
static char *best_names(const cJSON *ranking) {
    const int count = count_with(ranking, "standing", text(ranking->child, "standing"));
    kb_text names;
    FILE *out = kb_text_open(&names);
    for (int i = 0; i < count && i < MOST_NAMES; i++) {
        fprintf(out, "%s%s",
                i == 0           ? ""
                : i + 1 == count ? " and "
                                 : ", ",
                text(cJSON_GetArrayItem(ranking, i), "combination"));
    }
    if (count > MOST_NAMES) {
        fprintf(out, " and %d more", count - MOST_NAMES);
    }
    return kb_text_close(&names);
}

static void write_case(kb_page *page, const cJSON *one, bool with_best) {
    const cJSON *ranking = kb_json_get(one, "ranking"), *remarks = kb_json_get(one, "remarks");
    kb_page_line(page, KB_TONE_STRONG, "%s", kb_json_string(one, "name", text(one, "case")));
    if (!ranking->child) {
        kb_page_line(page, KB_TONE_WARN, "  none runs it: %s",
                     kb_json_string(remarks->child, "reason", "none has a variant of its family"));
        return;
    }
    if (with_best) {
        char *names = best_names(ranking);
        kb_page_line(page, KB_TONE_PLAIN, "  %s, %s: %s", kb_show_time(number(ranking->child, "ns")).text,
                     text(one, "verdict"), names);
        free(names);
    }
    /* The others' are mostly the same. */
    if (remarks->child) {
        kb_page_outcome(page, text(remarks->child, "combination"), remarks->child);
    }
    if (cJSON_GetArraySize(remarks) > 1) {
        kb_page_line(page, KB_TONE_WARN, "--format json has remarks on %d more.",
                     cJSON_GetArraySize(remarks) - 1);
    }
}

static void write_ranking(kb_page *page, const cJSON *ranking) {
    enum {
        TIME,
        CHANGE,
        INTERVAL,
        ROUNDS,
        NAME,
        COLUMNS
    };
    static const kb_column columns[COLUMNS] = {{.title = "time", .numeric = true},
                                               {.title = "vs leader", .numeric = true},
                                               {.title = "interval", .numeric = true},
                                               {.title = "rounds", .numeric = true},
                                               {.title = "combination"}};
    kb_table table = {.columns = columns, .column_count = COLUMNS};
    for (const cJSON *entry = ranking->child; entry && table.row_count < MOST_ROWS; entry = entry->next) {
        const bool best = strcmp(text(entry, "standing"), "slower") != 0;
        kb_row *row = kb_table_add_row(&table);
        kb_row_set(row, TIME, KB_TONE_PLAIN, kb_show_time(number(entry, "ns")).text);
        kb_row_set(row, CHANGE, KB_TONE_PLAIN,
                   number(entry, "ratio") == 1 ? "" : kb_show_change(number(entry, "ratio")).text);
        if (kb_json_get(entry, "ratio_low")) {
            row->cells[INTERVAL] = kb_format("%s to %s", kb_show_change(number(entry, "ratio_low")).text,
                                             kb_show_change(number(entry, "ratio_high")).text);
        }
        kb_row_set_count(row, ROUNDS, KB_TONE_PLAIN, (size_t)number(entry, "rounds"), true);
        kb_row_set(row, NAME, best ? KB_TONE_GOOD : KB_TONE_PLAIN, text(entry, "combination"));
        row->note = best ? kb_copy(text(entry, "standing")) : NULL;
    }
    kb_table_finish(&table, page);
    if (cJSON_GetArraySize(ranking) > MOST_ROWS) {
        kb_page_item(page, KB_TONE_FAINT, "and %d more, which --format json lists",
                     cJSON_GetArraySize(ranking) - MOST_ROWS);
    }
}

static const char *flags_of(const cJSON *tuning, const cJSON *entry) {
    const cJSON *one = kb_json_get(tuning, "combinations")->child;
    while (strcmp(text(one, "combination"), text(entry, "combination")) != 0) {
        one = one->next;
    }
    return text(one, "flags");
}

static void write_answer(kb_page *page, const cJSON *tuning, const cJSON *overall) {
    const cJSON *ranking = kb_json_get(overall, "ranking"), *first = ranking->child;
    const int tied = count_with(ranking, "standing", "tied");
    kb_page_gap(page);
    if (!first) {
        kb_page_line(page, KB_TONE_BAD, "No winner: no combination passes every case.");
        return;
    }
    if (tied && kb_json_flag(overall, "settled")) {
        kb_page_line(page, KB_TONE_PLAIN, "A fresh race put %d within %g%% of the leader, itself included.",
                     tied, 100 * number(tuning, "threshold"));
    } else if (tied) {
        kb_page_line(page, KB_TONE_PLAIN, "A fresh race could not tell %d apart. More --time may.", tied);
    } else if (first->next) {
        kb_page_line(page, KB_TONE_PLAIN,
                     "Confirmed in a fresh race of %.0f rounds; the next takes %s longer.",
                     number(overall, "final_rounds"), kb_show_share(number(first->next, "ratio") - 1).text);
    } else {
        kb_page_line(page, KB_TONE_PLAIN, "No other passes every case.");
    }
    char *names = best_names(ranking);
    kb_page_line(page, KB_TONE_STRONG, "%s: %s", tied ? "Tie" : "Winner",
                 tied ? names : flags_of(tuning, first));
    free(names);
}

void kb_page_tuning(kb_page *page, const cJSON *tuning) {
    const cJSON *cases = kb_json_get(tuning, "cases"), *overall = kb_json_get(tuning, "overall"), *one = NULL;
    const bool several = cJSON_GetArraySize(cases) > 1;
    write_field(page, tuning);
    kb_page_gap(page);
    cJSON_ArrayForEach (one, cases) {
        if (count_with(kb_json_get(tuning, "combinations"), "status", "pass") > 0) {
            write_case(page, one, several);
        }
    }
    if (several && kb_json_get(overall, "ranking")->child) {
        const int count = cJSON_GetArraySize(cases) - count_with(cases, "verdict", "none");
        kb_page_heading(page, "Overall: %d case%s, weighted by count", count, kb_plural(count));
    }
    write_ranking(page, kb_json_get(overall, "ranking"));
    write_answer(page, tuning, overall);
}
