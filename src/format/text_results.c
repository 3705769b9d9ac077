/* A report's table: a row per result, with each case's winner. */
#include "format/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/summary.h"
#include "analysis/workloads.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/units.h"
#include "model/throughput.h"

enum {
    VARIANT,
    VERDICT,
    MAX_ERROR,
    OF_BOUND,
    TIME,
    SPREAD,
    P99,
    PREPARE,
    GFLOPS,
    GBPS,
    SPEEDUP,
    OF_LIMIT,
    BOUND_BY,
    RESULT_COLUMNS,
};

enum {
    MOST_CAUSES = 4,
    MOST_NAMES = 2,
};

/* With no error, "0.0%" would suggest a loose bound, and "exact" would mislead beside a failure. */
void kb_row_set_bound_used(kb_row *row, size_t column, double share, double error, bool failed) {
    if (error != 0) {
        kb_row_set(row, column, share > 1 ? KB_TONE_BAD : KB_TONE_PLAIN, kb_show_share(share).text);
    } else if (!failed) {
        kb_row_set(row, column, KB_TONE_PLAIN, "exact");
    }
}

static void set_accuracy(kb_row *row, const kb_result *result) {
    const kb_accuracy *accuracy = &result->accuracy;
    if (accuracy->measured && !isnan(accuracy->max_abs)) {
        row->cells[MAX_ERROR] = kb_format(accuracy->max_abs == 0 ? "%.0f" : "%.1e", accuracy->max_abs);
        kb_row_set_bound_used(row, OF_BOUND, accuracy->bound_used, accuracy->max_abs,
                              result->status == KB_STATUS_FAIL);
    }
}

static void set_timing(kb_row *row, const kb_result *result) {
    const kb_interval time = kb_time_of(result);
    /* The interval needn't be symmetric, so its wider half is shown. */
    double spread = fmax(time.high - time.middle, time.middle - time.low) / time.middle;
    kb_row_set(row, TIME, KB_TONE_PLAIN, kb_show_time(time.middle).text);
    if (!isnan(spread)) {
        row->cells[SPREAD] = kb_format("±%s", kb_show_share(spread).text);
        row->tones[SPREAD] = spread > 0.05 ? KB_TONE_WARN : KB_TONE_FAINT;
    }
    kb_row_set(row, P99, KB_TONE_PLAIN, kb_show_time(result->time.p99_ns).text);
    kb_row_set(row, PREPARE, KB_TONE_PLAIN, kb_show_time(result->time.prepare_ns.middle).text);
    kb_row_set(row, GFLOPS, KB_TONE_PLAIN, kb_show_number(result->gflops, "").text);
    kb_row_set(row, GBPS, KB_TONE_PLAIN, kb_show_number(result->gbps, "").text);
    kb_row_set(row, SPEEDUP, KB_TONE_PLAIN, kb_show_number(kb_speedup_of(result), "x").text);
}

/* A roof of bandwidth goes by its level. */
static void set_limit(kb_row *row, const kb_limit *limit) {
    if (!isnan(limit->share)) {
        const bool by_level =
            limit->bound_by == KB_RESOURCE_MEMORY && limit->level && strcmp(limit->level, "device") != 0;
        kb_row_set(row, OF_LIMIT, limit->share > 1.05 ? KB_TONE_WARN : KB_TONE_PLAIN,
                   kb_show_share(limit->share).text);
        kb_row_set(row, BOUND_BY, KB_TONE_FAINT, by_level ? limit->level : kb_resource_name(limit->bound_by));
    }
}

static void set_verdict(kb_row *row, const kb_result *result, bool whole) {
    static const kb_tone tones[KB_STATUS_COUNT] = {KB_TONE_GOOD, KB_TONE_BAD, KB_TONE_FAINT, KB_TONE_BAD};
    bool failed = result->status == KB_STATUS_FAIL, warned = result->warnings.count > 0;
    kb_row_set(row, VERDICT,
               warned && result->status == KB_STATUS_PASS ? KB_TONE_WARN : tones[result->status],
               failed ? "FAIL" : kb_status_name(result->status));
    kb_strings notes = {0};
    if (failed) {
        kb_strings_add(&notes, kb_failure_kind_name(result->failure.kind));
    } else if (result->reason || warned) {
        kb_strings_add(&notes, result->reason ? result->reason : "see warnings");
    }
    if (result->implementation) {
        kb_strings_add(&notes, result->implementation);
    }
    const size_t brief = notes.count;
    if (whole) {
        kb_describe_speed(result, &notes);
    }
    row->note = notes.count ? kb_strings_join(&notes, "; ") : NULL;
    row->note_below = notes.count > brief;
    kb_strings_free(&notes);
}

static const kb_result *fastest_but(kb_one_case one, const kb_result *left_out) {
    const kb_result *fastest = NULL;
    for (const kb_result *result = one.results; result < one.results + one.count; result++) {
        if (result != left_out && kb_result_counts(result) &&
            (!fastest || kb_time_of(result).middle < kb_time_of(fastest).middle)) {
            fastest = result;
        }
    }
    return fastest;
}

static kb_interval gain_over(const kb_result *one, const kb_result *other) {
    kb_gain gain = {0};
    kb_gain_add(&gain, one, other);
    return kb_gain_interval(gain);
}

/* Allocated, or NULL without two that passed. */
static char *winner_of(kb_one_case one) {
    const kb_result *first = fastest_but(one, NULL), *second = fastest_but(one, first);
    if (!second) {
        return NULL;
    }
    const kb_interval gain = gain_over(first, second);
    const kb_standing standing = kb_standing_of(gain);
    kb_text line;
    FILE *out = kb_text_open(&line);
    fprintf(out, "%s: %s",
            standing == KB_STANDING_GAIN  ? "Winner"
            : standing == KB_STANDING_TIE ? "Tie"
                                          : "Too noisy to call",
            first->variant);
    if (standing == KB_STANDING_TIE) {
        fprintf(out, " and %s, at %s", second->variant, kb_show_number(gain.middle, "x").text);
    } else {
        fprintf(out, ", %s as fast as %s", kb_show_number(gain.middle, "x").text, second->variant);
    }
    if (isfinite(gain.high)) {
        fprintf(out, " (%s to %s)", kb_show_number(gain.low, "x").text, kb_show_number(gain.high, "x").text);
    }
    const char *lead = "; also";
    for (const kb_result *result = one.results; result < one.results + one.count; result++) {
        if (result != first && result != second &&
            kb_standing_of(gain_over(first, result)) == KB_STANDING_TIE) {
            fprintf(out, "%s %s", lead, result->variant);
            lead = ",";
        }
    }
    return kb_text_close(&line);
}

/* The survey and a model have their answers instead. */
static bool has_own_answer(const kb_page *page, const kb_report *report, const kb_result *result) {
    return !page->markdown && !page->verbose && result->status != KB_STATUS_ERROR &&
           strcmp(kb_json_string(report->options, "command", "run"), "run") == 0 &&
           (kb_spec_is_model(report, result->spec) ||
            (kb_spec_is_survey(result->spec) && kb_report_has_summary(report)));
}

/* Other fields follow from the type, so that is cause enough. */
static const char *cause_of(const kb_result *skip) {
    static const char of_type[] = KB_DECLINED_FOR "dtype";
    return !skip->reason ? "no reason given" : strstr(skip->reason, of_type) ? of_type : skip->reason;
}

/* A skip gets a row only where there is no other. */
static void add_case(kb_table *table, const kb_page *page, const kb_report *report, kb_one_case one,
                     kb_groups *skips) {
    const size_t first_row = table->row_count;
    bool tried = false;
    for (size_t i = 0; i < one.count; i++) {
        tried = tried || one.results[i].status != KB_STATUS_SKIP;
    }
    for (const kb_result *result = one.results; result < one.results + one.count; result++) {
        if (has_own_answer(page, report, result)) {
            continue;
        }
        if (result->status == KB_STATUS_SKIP && tried && !page->verbose) {
            kb_groups_add(skips, KB_KEY(cause_of(result)), result);
            continue;
        }
        kb_row *row = kb_table_add_row(table);
        row->group = table->row_count == first_row + 1 ? kb_case_title(result->name, result->case_id) : NULL;
        kb_row_set(row, VARIANT, KB_TONE_PLAIN, result->variant);
        set_verdict(row, result, page->verbose || page->markdown || kb_builtin_rank(report, result) < 0);
        set_accuracy(row, result);
        set_timing(row, result);
        set_limit(row, &result->limit);
    }
    if (table->row_count > first_row + 1) {
        table->rows[table->row_count - 1].footer = winner_of(one);
    }
}

/* "2 by avx512_vnni (unsupported dtype)". Allocated. */
static char *describe_skips(const kb_group *skips) {
    const char *reason = skips->key.parts[0], *fields = strstr(reason, KB_DECLINED_FOR);
    kb_strings variants = {0};
    for (size_t i = 0; i < skips->count; i++) {
        kb_strings_add_once(&variants, ((const kb_result *)skips->members[i])->variant);
    }
    char *names = variants.count <= MOST_NAMES ? kb_strings_join(&variants, ", ")
                                               : kb_format("%zu variants", variants.count);
    char *text = kb_format("%zu by %s (%s%s)", skips->count, names, fields ? "unsupported " : "",
                           fields ? fields + strlen(KB_DECLINED_FOR) : reason);
    free(names);
    kb_strings_free(&variants);
    return text;
}

static void write_skips(kb_page *page, const kb_groups *skips) {
    kb_strings causes = {0};
    size_t others = 0;
    for (size_t i = 0; i < skips->count; i++) {
        if (i < MOST_CAUSES) {
            KB_APPEND(causes.items, causes.count, describe_skips(skips->items[i]));
        } else {
            others += skips->items[i]->count;
        }
    }
    if (others) {
        KB_APPEND(causes.items, causes.count, kb_format("%zu more, which --verbose lists", others));
    }
    char *list = kb_strings_join(&causes, "; ");
    if (causes.count) {
        kb_page_line(page, KB_TONE_FAINT, "Skipped: %s", list);
    }
    free(list);
    kb_strings_free(&causes);
}

static void write_results(kb_page *page, const kb_report *report) {
    static const kb_column columns[RESULT_COLUMNS] = {{.title = "variant"},
                                                      {.title = "verdict"},
                                                      {.title = "max error", .numeric = true, .spare = 5},
                                                      {.title = "of bound", .numeric = true, .spare = 3},
                                                      {.title = "time", .numeric = true},
                                                      {.title = "95% CI", .numeric = true, .spare = 1},
                                                      {.title = "p99", .numeric = true, .spare = 6},
                                                      {.title = "prepare", .numeric = true, .spare = 7},
                                                      {.title = "GFLOP/s", .numeric = true},
                                                      {.title = "GB/s", .numeric = true, .spare = 2},
                                                      {.title = "speed-up", .numeric = true},
                                                      {.title = "of limit", .numeric = true},
                                                      {.title = "set by", .spare = 4}};
    kb_table table = {.columns = columns, .column_count = RESULT_COLUMNS, .group_title = "case"};
    kb_groups skips = {0};
    for (size_t first = 0; first < report->result_count;) {
        const kb_one_case one = kb_case_from(report, first);
        add_case(&table, page, report, one, &skips);
        first += one.count;
    }
    kb_page_gap(page);
    kb_table_finish(&table, page);
    write_skips(page, &skips);
    kb_groups_free(&skips);
}

void kb_page_results(kb_page *page, const kb_report *report) {
    if (page->markdown && report->result_count) {
        kb_page_heading(page, "Results");
    }
    if (kb_report_is_sweep(report)) {
        kb_page_sweep(page, report);
    } else {
        write_results(page, report);
        kb_page_totals(page, report);
    }
}
