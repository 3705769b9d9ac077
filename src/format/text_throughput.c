/* A model's answer: tokens a second in each phase, and where the time goes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/units.h"
#include "format/text.h"
#include "model/throughput.h"

enum {
    MOST_THREAD_COUNTS = 6
};

static char *joined(const cJSON *object, const char *key, const char *separator) {
    kb_strings items = {0};
    kb_json_read_strings(object, key, &items);
    char *text = kb_strings_join(&items, separator);
    kb_strings_free(&items);
    return text;
}

static double speed_of(const cJSON *rate) {
    return kb_json_number(rate, "tokens_per_second", NAN);
}

static char *threads_of(const cJSON *rate) {
    const double threads = kb_json_number(rate, "threads", 1);
    return kb_format("%.0f thread%s", threads, kb_plural(threads));
}

/* Adds it, unless it is there. */
static size_t place_in(kb_strings *list, const char *text) {
    size_t place = 0;
    for (kb_strings_add_once(list, text); strcmp(list->items[place], text) != 0;) {
        place++;
    }
    return place;
}

static void write_rates(kb_page *page, const cJSON *rates, const cJSON *fastest, bool at_most) {
    kb_column columns[1 + MOST_THREAD_COUNTS] = {
        {.title = at_most ? "tokens a second, at most" : "tokens a second"}};
    kb_table table = {.columns = columns};
    kb_strings variants = {0}, threads = {0};
    const cJSON *rate = NULL;
    cJSON_ArrayForEach (rate, rates) {
        char *title = threads_of(rate);
        const size_t row = place_in(&variants, kb_json_string(rate, "variant", "")),
                     column = place_in(&threads, title);
        free(title);
        if (row == table.row_count) {
            kb_row_set(kb_table_add_row(&table), 0, KB_TONE_PLAIN, variants.items[row]);
        }
        if (column < MOST_THREAD_COUNTS && !table.rows[row].cells[1 + column]) {
            columns[1 + column] = (kb_column){.title = threads.items[column], .numeric = true};
            kb_row_set(&table.rows[row], 1 + column, rate == fastest ? KB_TONE_STRONG : KB_TONE_PLAIN,
                       isnan(speed_of(rate)) ? "unknown" : kb_show_number(speed_of(rate), "").text);
        }
    }
    table.column_count = 1 + (threads.count < MOST_THREAD_COUNTS ? threads.count : MOST_THREAD_COUNTS);
    kb_table_finish(&table, page);
    kb_strings_free(&variants);
    kb_strings_free(&threads);
}

static const char *resource_of(const cJSON *item) {
    const char *name = kb_json_string(item, "bound_by", "");
    return strcmp(name, "memory") == 0 ? "bandwidth" : name;
}

static void write_operations(kb_page *page, const cJSON *rate) {
    static const kb_column columns[] = {{.title = "operation"},
                                        {.title = "of the time", .numeric = true},
                                        {.title = "limit"},
                                        {.title = "reaches", .numeric = true}};
    kb_table table = {.columns = columns, .column_count = 4};
    const cJSON *operation = NULL;
    cJSON_ArrayForEach (operation, kb_json_get(rate, "operations")) {
        kb_row *row = kb_table_add_row(&table);
        kb_row_set(row, 0, KB_TONE_PLAIN, kb_json_string(operation, "name", ""));
        kb_row_set(row, 1, KB_TONE_PLAIN, kb_show_share(kb_json_number(operation, "share", NAN)).text);
        kb_row_set(row, 2, KB_TONE_PLAIN, resource_of(operation));
        kb_row_set(row, 3, KB_TONE_PLAIN, kb_show_share(kb_json_number(operation, "of_limit", NAN)).text);
    }
    char *threads = threads_of(rate);
    kb_page_gap(page);
    if (*resource_of(rate)) {
        kb_page_line(page, KB_TONE_PLAIN, "%s on %s is limited by %s, and reaches %s of the limit:",
                     kb_json_string(rate, "variant", ""), threads, resource_of(rate),
                     kb_show_share(kb_json_number(rate, "of_limit", NAN)).text);
    }
    kb_table_finish(&table, page);
    free(threads);
}

static void add_remarks(const cJSON *rate, kb_strings *remarks) {
    const char *variant = kb_json_string(rate, "variant", "");
    char *lacking = joined(rate, "lacking", ", "), *borrowed = joined(rate, "borrowed", ", ");
    char *remark =
        *lacking ? kb_format("%s has no total, for want of a time for %s.", variant, lacking)
                 : kb_format("Where %s has no kernel (%s), kbench's best stands in.", variant, borrowed);
    if (*lacking || *borrowed) {
        kb_strings_add_once(remarks, remark);
    }
    free(remark);
    free(lacking);
    free(borrowed);
}

static void write_phase(kb_page *page, const cJSON *model, const cJSON *phase, kb_strings *remarks) {
    const cJSON *rates = kb_json_get(phase, "rates"), *rate = NULL, *fastest = NULL;
    cJSON_ArrayForEach (rate, rates) {
        fastest = speed_of(rate) > (fastest ? speed_of(fastest) : 0) ? rate : fastest;
        add_remarks(rate, remarks);
    }
    if (cJSON_GetArraySize(rates) == 0) {
        return;
    }
    if (kb_json_get(phase, "context")) {
        kb_page_heading(page, "Decoding, with %.0f tokens of context", kb_json_number(phase, "context", 0));
    } else {
        kb_page_heading(page, "A prompt of %.0f tokens", kb_json_number(phase, "tokens", 0));
    }
    write_rates(page, rates, fastest, kb_json_get(model, "missing_weights") != NULL);
    if (fastest) {
        write_operations(page, fastest);
    }
}

/* "134,515,008" */
static char *with_commas(double number) {
    char *digits = kb_format("%.0f", number);
    kb_text text;
    FILE *out = kb_text_open(&text);
    for (const char *at = digits; *at; at++) {
        fprintf(out, "%s%c", at > digits && strlen(at) % 3 == 0 ? "," : "", *at);
    }
    free(digits);
    return kb_text_close(&text);
}

static void write_model(kb_page *page, const cJSON *model) {
    char *parameters = with_commas(kb_json_number(model, "parameters", 0));
    char *weights = joined(model, "weights", ", "), *left_out = joined(model, "left_out", "; ");
    const double missing = kb_json_number(model, "missing_weights", 0);
    kb_strings remarks = {0};
    kb_json_read_strings(model, "notes", &remarks);
    kb_page_gap(page);
    kb_page_line(page, KB_TONE_STRONG, "%s: %s, %s parameters, weights in %s",
                 kb_json_string(model, "spec", ""), kb_json_string(model, "architecture", "a model"),
                 parameters, weights);
    const cJSON *phase = NULL;
    cJSON_ArrayForEach (phase, kb_json_get(model, "phases")) {
        write_phase(page, model, phase, &remarks);
    }
    kb_page_gap(page);
    if (missing > 0) {
        kb_page_line(page, KB_TONE_WARN,
                     "kbench lacks the type of %s of the weights, so the model is slower than this.",
                     kb_show_share(missing).text);
    }
    char *rest = kb_strings_join(&remarks, " ");
    kb_page_line(page, KB_TONE_PLAIN, "This is kernel time, without a runtime's overhead.%s%s%s %s",
                 *left_out ? " Left out: " : "", left_out, *left_out ? "." : "", rest);
    kb_strings_free(&remarks);
    free(rest);
    free(parameters);
    free(weights);
    free(left_out);
}

void kb_page_throughput(kb_page *page, const kb_report *report) {
    cJSON *models = kb_throughput_of(report), *model = NULL;
    cJSON_ArrayForEach (model, models) {
        write_model(page, model);
    }
    cJSON_Delete(models);
}
