/* A comparison's page. */
#include "format/text.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/accept.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/units.h"

void kb_page_commit(kb_page *page, const char *lead, const cJSON *commit) {
    char *title = kb_commit_title(commit);
    kb_page_line(page, KB_TONE_FAINT, "%s %s", lead, title);
    free(title);
}

static void write_side(kb_page *page, const char *title, const cJSON *side) {
    const char *path = kb_json_string(side, "path", NULL);
    const char *commit = kb_json_string(kb_json_get(side, "build"), "commit", "");
    if (kb_json_get(side, "commit")) {
        kb_page_commit(page, title, side);
    } else if (path) {
        kb_page_line(page, KB_TONE_FAINT, *commit ? "%s %s (kbench commit %s)" : "%s %s%s", title, path,
                     commit);
    }
}

static kb_tone tone_of(const kb_change *change, const kb_comparison *comparison) {
    if (kb_change_exit(change, comparison) != KB_EXIT_OK) {
        return KB_TONE_BAD;
    }
    if (change->accepted || change->verdict == KB_VERDICT_UNSURE) {
        return KB_TONE_WARN;
    }
    return change->verdict == KB_VERDICT_FASTER ? KB_TONE_GOOD : KB_TONE_PLAIN;
}

static void write_changes(kb_page *page, const kb_comparison *comparison, const kb_change *const *order) {
    enum {
        VERDICT,
        CHANGE,
        INTERVAL,
        OLD,
        NEW,
        PAIRS,
        VARIANT,
        CASE,
        COLUMNS
    };
    static const kb_column columns[COLUMNS] = {{.title = "verdict"},
                                               {.title = "time", .numeric = true},
                                               {.title = "interval", .numeric = true},
                                               {.title = "old", .numeric = true, .spare = 1},
                                               {.title = "new", .numeric = true},
                                               {.title = "pairs", .numeric = true, .spare = 2},
                                               {.title = "variant"},
                                               {.title = "case", .heads = true}};
    kb_table table = {.columns = columns, .column_count = COLUMNS};
    for (size_t i = 0; i < comparison->change_count; i++) {
        const kb_change *change = order[i];
        char *title = kb_case_title(change->name, change->case_id), *interval = kb_change_interval(change);
        char *subject = kb_change_subject(change);
        kb_row *row = kb_table_add_row(&table);
        kb_row_set(row, VERDICT, tone_of(change, comparison), kb_verdict_name(change->verdict));
        kb_row_set(row, CHANGE, KB_TONE_PLAIN, kb_show_change(change->ratio.middle).text);
        kb_row_set(row, INTERVAL, KB_TONE_FAINT, interval);
        kb_row_set(row, OLD, KB_TONE_PLAIN, kb_show_time(change->old_ns).text);
        kb_row_set(row, NEW, KB_TONE_PLAIN, kb_show_time(change->new_ns).text);
        kb_row_set_count(row, PAIRS, KB_TONE_PLAIN, change->pairs, false);
        kb_row_set(row, VARIANT, KB_TONE_PLAIN, subject);
        kb_row_set(row, CASE, KB_TONE_PLAIN, title);
        row->note = kb_change_remark(change);
        row->note_below = true;
        free(subject);
        free(title);
        free(interval);
    }
    kb_page_gap(page);
    kb_table_finish(&table, page);
}

static void write_failures(kb_page *page, const kb_comparison *comparison, const kb_change *const *order) {
    for (size_t i = 0; i < comparison->change_count && order[i]->verdict == KB_VERDICT_BROKEN; i++) {
        if (i == 0) {
            kb_page_heading(page, "Failures of the new side");
        }
        kb_page_item(page, KB_TONE_BAD, "%s fails %s", order[i]->variant, order[i]->case_id);
        if (order[i]->failure.message) {
            kb_page_failure(page, &order[i]->failure);
        }
    }
}

static void write_list(kb_page *page, const char *title, const kb_strings *list) {
    if (list->count) {
        kb_page_heading(page, "%s", title);
    }
    for (size_t i = 0; i < list->count; i++) {
        kb_page_item(page, KB_TONE_PLAIN, "%s", list->items[i]);
    }
}

/* An entry breaks before a key. Inside a string, that quote would be escaped. */
static void add_entry(kb_strings *lines, const char *entry, int width) {
    for (const char *lead = ""; *entry; lead = "   ") {
        const char *end = entry + strlen(entry);
        const bool fits = kb_text_width(lead) + kb_text_width(entry) <= width;
        for (const char *at = entry, *first = NULL;
             !fits && (at = strstr(at + 1, ", \"")) && isalpha((unsigned char)at[3]); first = at) {
            end = !first || (int)(strlen(lead) + (size_t)(at - entry)) < width ? at + 1 : end;
        }
        KB_APPEND(lines->items, lines->count, kb_format("%s%.*s", lead, (int)(end - entry), entry));
        entry = end + (*end == ' ');
    }
}

static void write_suggestions(kb_page *page, const kb_comparison *comparison) {
    kb_strings lines = {0};
    kb_accept_suggestions(comparison, &lines);
    if (lines.count) {
        kb_page_heading(page, "If this is intended, give these entries to --accept");
        kb_strings fitted = {0};
        for (size_t i = 0; i < lines.count; i++) {
            add_entry(&fitted, lines.items[i], page->markdown ? INT_MAX : kb_page_width(page) - 4);
        }
        kb_page_code(page, &fitted);
        kb_strings_free(&fitted);
    }
    kb_strings_free(&lines);
}

static void write_caveats(kb_page *page, const kb_comparison *comparison) {
    kb_page_noise(page, "Noise", comparison->machine);
    kb_page_noise(page, "Noise in the old run", kb_json_get(comparison->old_side, "machine"));
    kb_page_noise(page, "Noise in the new run", kb_json_get(comparison->new_side, "machine"));
    kb_page_coverage(page, kb_comparison_coverage(comparison));
}

static void write_headline(kb_page *page, const kb_comparison *comparison) {
    kb_gate_outcome outcome = kb_comparison_outcome(comparison);
    const kb_tone tone = !outcome.passed ? KB_TONE_BAD : comparison->complete ? KB_TONE_GOOD : KB_TONE_WARN;
    kb_page_line(page, tone, "%s: %s", outcome.headline, outcome.detail);
    free(outcome.detail);
}

/* The headline is a document's first line and a terminal's last, whatever the caveats. */
static void write_outcome(kb_page *page, const kb_comparison *comparison) {
    kb_page_gap(page);
    (page->markdown ? write_headline : write_caveats)(page, comparison);
    (page->markdown ? write_caveats : write_headline)(page, comparison);
}

static void write_method(kb_page *page, const kb_comparison *comparison) {
    kb_page_gap(page);
    write_side(page, "old:", comparison->old_side);
    write_side(page, "new:", comparison->new_side);
    kb_page_devices(page, comparison->machine);
    if (!isnan(comparison->drift_percent)) {
        kb_page_line(page, KB_TONE_FAINT,
                     "Threshold %g%%. Intervals allow for %g%% of drift between the runs.",
                     comparison->threshold_percent, comparison->drift_percent);
    } else if (!isnan(comparison->threshold_percent)) {
        kb_page_line(page, KB_TONE_FAINT,
                     "Threshold %g%%. The intervals all hold together with 95%% confidence.",
                     comparison->threshold_percent);
    }
}

void kb_page_comparison(kb_page *page, const kb_comparison *comparison) {
    const kb_change **order = kb_changes_ordered(comparison);
    (page->markdown ? write_outcome : write_method)(page, comparison);
    write_changes(page, comparison, order);
    write_list(page, "Notes", &comparison->notes);
    write_list(page, "Warnings", &comparison->warnings);
    write_list(page, "Errors", &comparison->errors);
    write_failures(page, comparison, order);
    write_suggestions(page, comparison);
    (page->markdown ? write_method : write_outcome)(page, comparison);
    free(order);
}
