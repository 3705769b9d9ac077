/* The two writers, and what their pages say of machines: devices, noise, limits, and several side by side. */
#include "format/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/machines.h"
#include "analysis/summary.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/units.h"
#include "format/formats.h"
#include "limits/peaks.h"

const char *kb_device_type_title(const cJSON *device) {
    const char *type = kb_json_string(device, "type", "");
    if (strcmp(type, "gpu") == 0) {
        return "GPU";
    }
    return strcmp(type, "cpu") == 0 ? "CPU" : "accelerator";
}

void kb_page_devices(kb_page *page, const cJSON *machine) {
    const cJSON *devices = kb_json_get(machine, "devices"), *device = NULL;
    cJSON_ArrayForEach (device, devices) {
        const char *driver = kb_json_string(device, "driver", "");
        kb_page_line(page, KB_TONE_FAINT, "%s runs on the %s %s%s%s", kb_json_string(device, "variant", "?"),
                     kb_device_type_title(device), kb_json_string(device, "name", "?"),
                     *driver ? ", through " : "", driver);
    }
}

void kb_page_noise(kb_page *page, const char *lead, const cJSON *machine) {
    kb_strings sentences = {0};
    kb_noise_sentences(machine, &sentences);
    for (size_t i = 0; i < sentences.count; i++) {
        kb_page_line(page, KB_TONE_WARN, "%s: %s", lead, sentences.items[i]);
    }
    kb_strings_free(&sentences);
}

void kb_page_coverage(kb_page *page, kb_coverage coverage) {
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

/* The ISA, and then each kind of arithmetic in the place of its number. */
_Static_assert((int)KB_ARITHMETIC_COUNT <= (int)KB_MAX_COLUMNS, "the table of peaks is too wide");

static char *threads_title(int64_t threads) {
    return kb_format("on %d thread%s", (int)threads, kb_plural((double)threads));
}

/* The rows of one ISA and thread count are adjacent in a whole table. */
static void write_peaks(kb_page *page, const cJSON *peaks) {
    kb_column columns[KB_ARITHMETIC_COUNT] = {{"Peak GFLOP/s", false}};
    for (int kind = KB_ARITHMETIC_F32; kind < KB_ARITHMETIC_COUNT; kind++) {
        columns[kind] = (kb_column){kb_arithmetic_names[kind], true};
    }
    kb_table table = {.columns = columns, .column_count = KB_ARITHMETIC_COUNT, .group_title = "threads"};
    kb_row *row = NULL;
    int64_t last_threads = 0;
    const cJSON *peak = NULL;
    cJSON_ArrayForEach (peak, peaks) {
        const char *isa = kb_json_string(peak, "isa", "?");
        const int64_t threads = kb_json_whole(peak, "threads", 1);
        const kb_arithmetic kind = kb_arithmetic_named(kb_json_string(peak, "type", ""));
        if (!row || threads != last_threads || strcmp(isa, row->cells[0]) != 0) {
            row = kb_table_add_row(&table);
            row->group = threads != last_threads ? threads_title(threads) : NULL;
            kb_row_set(row, 0, KB_TONE_PLAIN, isa);
        }
        if (kind) {
            kb_row_set(row, kind, KB_TONE_PLAIN,
                       kb_show_number(kb_json_number(peak, "gflops", NAN), "").text);
        }
        last_threads = threads;
    }
    kb_page_gap(page);
    kb_table_finish(&table, page);
}

static void write_bandwidths(kb_page *page, const cJSON *bandwidths) {
    static const kb_column columns[] = {{"Reading from", false}, {"data", true}, {"GB/s", true}};
    kb_table table = {.columns = columns, .column_count = 3, .group_title = "threads"};
    int64_t last_threads = 0;
    const cJSON *bandwidth = NULL;
    cJSON_ArrayForEach (bandwidth, bandwidths) {
        const int64_t threads = kb_json_whole(bandwidth, "threads", 1);
        kb_row *row = kb_table_add_row(&table);
        row->group = threads != last_threads ? threads_title(threads) : NULL;
        kb_row_set(row, 0, KB_TONE_PLAIN, kb_json_string(bandwidth, "level", NULL));
        row->cells[1] = kb_format_bytes(kb_json_number(bandwidth, "bytes", 0));
        kb_row_set(row, 2, KB_TONE_PLAIN, kb_show_number(kb_json_number(bandwidth, "gbps", NAN), "").text);
        last_threads = threads;
    }
    kb_page_gap(page);
    kb_table_finish(&table, page);
}

void kb_page_limits(kb_page *page, const cJSON *limits) {
    if (limits) {
        write_peaks(page, kb_json_get(limits, "arithmetic"));
        write_bandwidths(page, kb_json_get(limits, "bandwidth"));
    }
}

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

static void write_machines(kb_page *page, const kb_report *reports, size_t report_count) {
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

static void write_pages(kb_page page, const kb_documents *documents) {
    /* What matters most goes where the reader starts: the top of a document, the bottom of a terminal. */
    if (page.markdown) {
        write_machines(&page, documents->reports, documents->report_count);
    }
    for (size_t i = 0; i < documents->comparison_count && !documents->only_machines; i++) {
        kb_page_comparison(&page, &documents->comparisons[i]);
    }
    for (size_t i = 0; i < documents->report_count && !documents->only_machines; i++) {
        kb_page_report(&page, &documents->reports[i]);
    }
    if (!page.markdown) {
        write_machines(&page, documents->reports, documents->report_count);
    }
}

static void write_documents(kb_page page, const kb_documents *documents) {
    static const struct {
        const char *format;
        void (*write)(kb_page *, const cJSON *);
    } trees[] = {{"kbench-tuning", kb_page_tuning},
                 {"kbench-explanation", kb_page_explanation},
                 {"kbench-bisection", kb_page_bisection},
                 {"kbench-history", kb_page_history}};
    for (size_t i = 0; i < KB_COUNT(trees); i++) {
        if (strcmp(kb_json_string(documents->tree, "format", ""), trees[i].format) == 0) {
            page.most_columns = KB_USUAL_COLUMNS;
            trees[i].write(&page, documents->tree);
        }
    }
    write_pages(page, documents);
}

void kb_write_table(FILE *out, const kb_documents *documents) {
    write_documents(kb_page_start(out, false), documents);
}

void kb_write_markdown(FILE *out, const kb_documents *documents) {
    write_documents(kb_page_start(out, true), documents);
}
