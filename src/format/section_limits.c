#include "format/section_limits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/units.h"
#include "format/table.h"
#include "limits/peaks.h"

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

void kb_section_limits(kb_page *page, const cJSON *limits) {
    if (limits) {
        write_peaks(page, kb_json_get(limits, "arithmetic"));
        write_bandwidths(page, kb_json_get(limits, "bandwidth"));
    }
}
