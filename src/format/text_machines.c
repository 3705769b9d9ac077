/* Machines side by side: each case, the totals, and which wins what. */
#include "format/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/machines.h"
#include "analysis/summary.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/units.h"

/* More machines than fit in one table, or on a screen, continue in another. */
enum {
    COLUMNS_EACH = 3,
    MOST_ACROSS = 3,
    WIDTH_EACH = 36,
};

static double number(const cJSON *object, const char *key) {
    return kb_json_number(object, key, NAN);
}

static void set_time(kb_row *row, size_t first, const cJSON *object, const char *key) {
    const bool least = number(object, "relative") == 1;
    kb_row_set(row, first, least ? KB_TONE_GOOD : KB_TONE_PLAIN, kb_show_time(number(object, key)).text);
    kb_row_set(row, first + 1, least ? KB_TONE_GOOD : KB_TONE_PLAIN,
               kb_show_number(number(object, "relative"), "x").text);
}

static void add_case(kb_table *table, const cJSON *about, int first, size_t across) {
    kb_row *row = kb_table_add_row(table);
    const cJSON *cell = cJSON_GetArrayItem(kb_json_get(about, "cells"), first);
    for (size_t i = 0; i < across; i++, cell = cell->next) {
        const char *absent = kb_json_string(cell, "absent", NULL);
        kb_row_set(row, i * COLUMNS_EACH, absent ? KB_TONE_WARN : KB_TONE_PLAIN,
                   absent ? "-" : kb_json_string(cell, "variant", NULL));
        kb_row_set(row, i * COLUMNS_EACH + 1, KB_TONE_WARN, absent);
        set_time(row, i * COLUMNS_EACH + 1, cell, "time_ns");
    }
    char *title = kb_case_title(kb_json_string(about, "name", NULL), kb_json_string(about, "case", ""));
    char *count =
        kb_json_flag(about, "common") ? kb_format("%g", number(about, "count")) : kb_copy("left out");
    kb_row_set(row, across * COLUMNS_EACH, kb_json_flag(about, "common") ? KB_TONE_PLAIN : KB_TONE_WARN,
               count);
    kb_row_set(row, across * COLUMNS_EACH + 1, KB_TONE_PLAIN, title);
    free(count);
    free(title);
}

static int machines_across(const kb_page *page) {
    const int room = kb_page_width(page) / WIDTH_EACH;
    return page->markdown || room > MOST_ACROSS ? MOST_ACROSS : room;
}

/* A table for the machines from `first` on. The case comes last, since ids are long. */
static void write_cases(kb_page *page, const cJSON *model, int first) {
    kb_column columns[KB_MAX_COLUMNS];
    size_t across = 0;
    kb_table table = {.columns = columns};
    for (const cJSON *machine = cJSON_GetArrayItem(kb_json_get(model, "machines"), first);
         machine && (int)across < machines_across(page); machine = machine->next) {
        across++;
        columns[table.column_count++] = (kb_column){.title = kb_json_string(machine, "name", "")};
        columns[table.column_count++] = (kb_column){.title = "time", .numeric = true};
        columns[table.column_count++] = (kb_column){.title = "vs best", .numeric = true};
    }
    columns[table.column_count++] = (kb_column){.title = "count", .numeric = true, .spare = 1};
    columns[table.column_count++] = (kb_column){.title = "case", .heads = true};
    const cJSON *cases = kb_json_get(model, "cases"), *about = NULL;
    cJSON_ArrayForEach (about, cases) {
        add_case(&table, about, first, across);
    }
    if (first > 0) {
        kb_page_gap(page);
    }
    kb_table_finish(&table, page);
}

static void write_totals(kb_page *page, const cJSON *model) {
    enum {
        NAME,
        TOTAL,
        RELATIVE,
        WINS,
        CORES,
        ARCH,
        CPU,
        COLUMNS
    };
    static const kb_column columns[COLUMNS] = {{.title = "machine"},
                                               {.title = "total", .numeric = true},
                                               {.title = "vs best", .numeric = true},
                                               {.title = "fastest on", .numeric = true},
                                               {.title = "cores", .numeric = true},
                                               {.title = "arch", .spare = 1},
                                               {.title = "CPU"}};
    kb_table table = {.columns = columns, .column_count = COLUMNS};
    const double common = number(model, "common");
    const cJSON *machines = kb_json_get(model, "machines"), *machine = NULL;
    cJSON_ArrayForEach (machine, machines) {
        kb_row *row = kb_table_add_row(&table);
        kb_row_set(row, NAME, KB_TONE_PLAIN, kb_json_string(machine, "name", NULL));
        set_time(row, TOTAL, machine, "total_ns");
        kb_row_set_count(row, WINS, KB_TONE_PLAIN, (size_t)kb_json_whole(machine, "wins", 0), common > 0);
        kb_row_set_count(row, CORES, KB_TONE_PLAIN, (size_t)kb_json_whole(machine, "cores", 0), false);
        kb_row_set(row, ARCH, KB_TONE_PLAIN, kb_json_string(machine, "arch", NULL));
        char *cpu = kb_json_get(machine, "cpu") ? kb_machine_title(machine) : NULL;
        kb_row_set(row, CPU, KB_TONE_PLAIN, cpu);
        free(cpu);
    }
    if (common > 0) {
        kb_page_heading(page, "Totals for the %.0f case%s that every machine has, weighted by count", common,
                        kb_plural(common));
    } else {
        kb_page_heading(page, "No totals: no case has a time on every machine");
    }
    kb_table_finish(&table, page);
}

/* With a NULL winner, the ties. */
static void write_wins(kb_page *page, const cJSON *model, const char *winner) {
    const bool two = cJSON_GetArraySize(kb_json_get(model, "machines")) == 2;
    kb_strings phrases = {0};
    const cJSON *workload = NULL;
    cJSON_ArrayForEach (workload, kb_json_get(model, "workloads")) {
        const char *name = kb_json_string(workload, "name", ""),
                   *first = kb_json_string(workload, "winner", ""),
                   *second = kb_json_string(workload, "over", "");
        const bool won = strcmp(kb_json_string(workload, "standing", ""), "gain") == 0;
        if (won && winner && strcmp(first, winner) == 0) {
            const char *through = kb_json_string(workload, "through", "");
            KB_APPEND(phrases.items, phrases.count,
                      kb_format("%s by %s%s%s%s%s", name, kb_show_times(number(workload, "ratio")).text,
                                two ? "" : " over ", two ? "" : second, *through ? " with " : "", through));
        } else if (!won && !winner) {
            KB_APPEND(phrases.items, phrases.count,
                      kb_format(two ? "%s%.0s%.0s" : "%s (%s and %s)", name, first, second));
        }
    }
    if (phrases.count) {
        kb_page_heading(page, winner ? "%s wins" : "%sToo close to call", winner ? winner : "");
        kb_page_phrases(page, &phrases);
    }
    kb_strings_free(&phrases);
}

void kb_page_machines(kb_page *page, const kb_report *reports, size_t report_count) {
    cJSON *model = kb_machines_json(reports, report_count);
    if (!model) {
        return;
    }
    kb_page_heading(page, "Machines side by side: the fastest passing variant of each");
    for (int first = 0; first < cJSON_GetArraySize(kb_json_get(model, "machines"));
         first += machines_across(page)) {
        write_cases(page, model, first);
    }
    write_totals(page, model);
    const cJSON *notes = kb_json_get(model, "notes"), *note = NULL, *machine = NULL;
    cJSON_ArrayForEach (machine, kb_json_get(model, "machines")) {
        write_wins(page, model, kb_json_string(machine, "name", ""));
    }
    write_wins(page, model, NULL);
    cJSON_ArrayForEach (note, notes) {
        if (note == notes->child) {
            kb_page_gap(page);
        }
        kb_page_line(page, KB_TONE_WARN, "%s", note->valuestring);
    }
    cJSON_Delete(model);
}
