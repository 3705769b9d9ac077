/* The two writers, and what their pages say of machines: devices, noise and limits. */
#include "format/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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
static void write_peaks(kb_page *page, const cJSON *peaks, kb_arithmetic first, kb_arithmetic last) {
    kb_column columns[KB_ARITHMETIC_COUNT] = {{.title = "Peak GFLOP/s"}};
    for (int kind = KB_ARITHMETIC_F32; kind < KB_ARITHMETIC_COUNT; kind++) {
        columns[kind] = (kb_column){.title = kb_arithmetic_names[kind], .numeric = true};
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
        if (kind >= first && kind <= last) {
            kb_row_set(row, kind, KB_TONE_PLAIN,
                       kb_show_number(kb_json_number(peak, "gflops", NAN), "").text);
        }
        last_threads = threads;
    }
    kb_page_gap(page);
    kb_table_finish(&table, page);
}

static void write_bandwidths(kb_page *page, const cJSON *bandwidths) {
    static const kb_column columns[] = {
        {.title = "Reading from"}, {.title = "data", .numeric = true}, {.title = "GB/s", .numeric = true}};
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
        write_peaks(page, kb_json_get(limits, "arithmetic"), KB_ARITHMETIC_F32, KB_ARITHMETIC_INT7_S16);
        write_peaks(page, kb_json_get(limits, "arithmetic"), KB_ARITHMETIC_COMPARE8,
                    (kb_arithmetic)(KB_ARITHMETIC_COUNT - 1));
        write_bandwidths(page, kb_json_get(limits, "bandwidth"));
    }
}

static void write_pages(kb_page page, const kb_documents *documents) {
    /* What matters most goes where the reader starts: the top of a document, the bottom of a terminal. */
    if (page.markdown) {
        kb_page_machines(&page, documents->reports, documents->report_count);
    }
    for (size_t i = 0; i < documents->comparison_count && !documents->only_machines; i++) {
        kb_page_comparison(&page, &documents->comparisons[i]);
    }
    for (size_t i = 0; i < documents->report_count && !documents->only_machines; i++) {
        kb_page_report(&page, &documents->reports[i]);
    }
    if (!page.markdown) {
        kb_page_machines(&page, documents->reports, documents->report_count);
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
    page.verbose = documents->verbose;
    write_pages(page, documents);
}

void kb_write_table(FILE *out, const kb_documents *documents) {
    write_documents(kb_page_start(out, false), documents);
}

void kb_write_markdown(FILE *out, const kb_documents *documents) {
    write_documents(kb_page_start(out, true), documents);
}
