/* What a page says of many machines: those side by side, and the shards that they ran. */
#include <math.h>
#include <stdlib.h>

#include "analysis/machines.h"
#include "analysis/tally.h"
#include "base/json.h"
#include "base/units.h"
#include "format/sections.h"
#include "format/table.h"
#include "model/coverage.h"

/* More machines than fit in one table, or on a screen, continue in another. */
enum {
    COLUMNS_EACH = 3,
    MACHINES_ACROSS = 3,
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

/* A table for the machines from `first` on. The case comes last, since ids are long. */
static void write_cases(kb_page *page, const cJSON *model, int first) {
    kb_column columns[KB_MAX_COLUMNS];
    size_t across = 0;
    kb_table table = {.columns = columns};
    for (const cJSON *machine = cJSON_GetArrayItem(kb_json_get(model, "machines"), first);
         machine && across < MACHINES_ACROSS; machine = machine->next) {
        across++;
        columns[table.column_count++] = (kb_column){kb_json_string(machine, "name", ""), false};
        columns[table.column_count++] = (kb_column){"time", true};
        columns[table.column_count++] = (kb_column){"vs best", true};
    }
    columns[table.column_count++] = (kb_column){"count", true};
    columns[table.column_count++] = (kb_column){"case", false};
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
    static const kb_column columns[COLUMNS] = {{"machine", false},   {"total", true}, {"vs best", true},
                                               {"fastest on", true}, {"cores", true}, {"arch", false},
                                               {"CPU", false}};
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
        kb_row_set(row, CPU, KB_TONE_PLAIN, kb_json_string(machine, "cpu", NULL));
    }
    if (common > 0) {
        kb_page_heading(page, "Totals for the %.0f case%s that every machine has, weighted by count", common,
                        kb_plural(common));
    } else {
        kb_page_heading(page, "No totals: no case has a time on every machine");
    }
    kb_table_finish(&table, page);
}

void kb_section_machines(kb_page *page, const kb_report *reports, size_t report_count) {
    cJSON *model = kb_machines_json(reports, report_count);
    if (!model) {
        return;
    }
    kb_page_heading(page, "Machines side by side: the fastest passing variant of each");
    for (int first = 0; first < cJSON_GetArraySize(kb_json_get(model, "machines"));
         first += MACHINES_ACROSS) {
        write_cases(page, model, first);
    }
    write_totals(page, model);
    const cJSON *notes = kb_json_get(model, "notes"), *note = NULL;
    cJSON_ArrayForEach (note, notes) {
        if (note == notes->child) {
            kb_page_gap(page);
        }
        kb_page_line(page, KB_TONE_WARN, "%s", note->valuestring);
    }
    cJSON_Delete(model);
}

void kb_section_coverage(kb_page *page, kb_coverage coverage) {
    char *origin = kb_shard_origin(coverage.shard), *warning = kb_shard_warning(coverage.shard),
         *why = kb_why_incomplete(coverage);
    if (origin) {
        kb_page_line(page, KB_TONE_FAINT, "%s", origin);
    }
    if (warning) {
        kb_page_line(page, KB_TONE_WARN, "%s", warning);
    }
    if (why) {
        kb_page_line(page, KB_TONE_WARN, "Incomplete: %s, and this is what was finished.", why);
    }
    free(why);
    free(warning);
    free(origin);
}
