#include "format/html_data.h"

#include <stdlib.h>

#include "analysis/accept.h"
#include "analysis/machines.h"
#include "analysis/summary.h"
#include "analysis/totals.h"
#include "base/json.h"
#include "base/memory.h"
#include "format/sections.h"
#include "model/coverage.h"

/* The median lies outside the range of five samples more than one time in twenty. */
enum {
    FEWEST_SAMPLES = 6
};

/* The array is allocated, and its results borrow from the report's. */
static kb_result *slim_results(const kb_report *report) {
    kb_result *slim = kb_alloc(report->result_count, sizeof *slim);
    for (size_t i = 0; i < report->result_count; i++) {
        kb_result *result = &slim[i];
        *result = report->results[i];
        if (i > 0 && kb_results_share_case(&report->results[i - 1], result)) {
            result->case_id = result->name = result->spec = result->family = NULL;
            result->params = NULL;
        }
        result->dump = NULL;
        result->speedup = kb_speedup_of(result);
        result->time.sample_count =
            result->time.sample_count < FEWEST_SAMPLES ? result->time.sample_count : 0;
    }
    return slim;
}

static void write_documents(FILE *out, const kb_documents *documents) {
    kb_report *reports = kb_alloc(documents->report_count, sizeof *reports);
    for (size_t i = 0; i < documents->report_count; i++) {
        reports[i] = documents->reports[i];
        reports[i].results = slim_results(&documents->reports[i]);
    }
    kb_documents slim = *documents;
    slim.reports = reports;
    kb_write_json(out, &slim);
    for (size_t i = 0; i < documents->report_count; i++) {
        free(reports[i].results);
    }
    free(reports);
}

/* These two free what they are given. */
static void put_own_tree(kb_json_writer *json, const char *key, cJSON *tree) {
    kb_put_tree(json, key, tree);
    cJSON_Delete(tree);
}

static void put_own_text(kb_json_writer *json, const char *key, char *text) {
    kb_put_text(json, key, text);
    free(text);
}

static void put_coverage(kb_json_writer *json, kb_coverage coverage) {
    kb_put_open(json, "coverage", '{');
    put_own_text(json, "origin", kb_shard_origin(coverage.shard));
    put_own_text(json, "warning", kb_shard_warning(coverage.shard));
    put_own_text(json, "incomplete", kb_why_incomplete(coverage));
    kb_put_close(json, '}');
}

static void put_total(kb_json_writer *json, const kb_total *total) {
    kb_put_open(json, NULL, '{');
    kb_put_text(json, "variant", total->variant);
    kb_put_number(json, "time_ns", total->time_ns);
    kb_put_number(json, "speedup", total->speedup);
    kb_put_number(json, "failed", (double)total->tally.statuses[KB_STATUS_FAIL]);
    kb_put_text(json, "note", total->note);
    kb_put_close(json, '}');
}

static void put_totals(kb_json_writer *json, const kb_report *report) {
    kb_totals totals = kb_totals_of(report);
    kb_put_open(json, "totals", '[');
    for (size_t i = 0; i < totals.count; i++) {
        kb_put_open(json, NULL, '{');
        kb_put_text(json, "title", totals.specs[i].title);
        kb_put_open(json, "rows", '[');
        for (size_t r = 0; r < totals.specs[i].row_count; r++) {
            put_total(json, &totals.specs[i].rows[r]);
        }
        kb_put_close(json, ']');
        kb_put_close(json, '}');
    }
    kb_put_close(json, ']');
    kb_totals_free(&totals);
}

static void put_report(kb_json_writer *json, const kb_report *report) {
    kb_put_open(json, NULL, '{');
    put_own_tree(json, "summary", kb_summary_json(report));
    put_totals(json, report);
    put_coverage(json, kb_report_coverage(report));
    kb_put_close(json, '}');
}

static void put_changes(kb_json_writer *json, const kb_comparison *comparison) {
    const kb_change **order = kb_changes_ordered(comparison);
    kb_put_open(json, "changes", '[');
    for (size_t i = 0; i < comparison->change_count; i++) {
        kb_put_open(json, NULL, '{');
        kb_put_flag(json, "fails", kb_change_exit(order[i], comparison) != KB_EXIT_OK);
        put_own_text(json, "remark", kb_change_remark(order[i]));
        kb_put_close(json, '}');
    }
    kb_put_close(json, ']');
    free(order);
}

/* `ab` has one machine, and `compare` one for each side. */
static void put_noise(kb_json_writer *json, const kb_comparison *comparison) {
    const char *const leads[] = {"", "In the old run: ", "In the new run: "};
    const cJSON *const machines[] = {comparison->machine, kb_json_get(comparison->old_side, "machine"),
                                     kb_json_get(comparison->new_side, "machine")};
    kb_put_open(json, "noise", '[');
    for (size_t i = 0; i < KB_COUNT(machines); i++) {
        kb_strings sentences = {0};
        kb_noise_sentences(machines[i], &sentences);
        for (size_t s = 0; s < sentences.count; s++) {
            put_own_text(json, NULL, kb_format("%s%s", leads[i], sentences.items[s]));
        }
        kb_strings_free(&sentences);
    }
    kb_put_close(json, ']');
}

static void put_gate(kb_json_writer *json, const kb_comparison *comparison) {
    kb_outcome outcome = kb_comparison_outcome(comparison);
    kb_strings accept = {0};
    kb_accept_suggestions(comparison, &accept);
    kb_put_open(json, NULL, '{');
    kb_put_flag(json, "passed", outcome.tone != KB_TONE_BAD);
    kb_put_text(json, "outcome", outcome.headline);
    put_own_text(json, "detail", outcome.detail);
    put_noise(json, comparison);
    put_own_text(json, "accept", kb_strings_join(&accept, "\n"));
    put_coverage(json, kb_comparison_coverage(comparison));
    put_changes(json, comparison);
    kb_put_close(json, '}');
    kb_strings_free(&accept);
}

void kb_write_html_data(FILE *out, const kb_documents *documents) {
    kb_json_writer json = {.out = out, .line_depth = 2};
    kb_put_open(&json, NULL, '{');
    kb_put_open(&json, "reports", '[');
    for (size_t i = 0; i < documents->report_count; i++) {
        put_report(&json, &documents->reports[i]);
    }
    kb_put_close(&json, ']');
    kb_put_open(&json, "gates", '[');
    for (size_t i = 0; i < documents->comparison_count; i++) {
        put_gate(&json, &documents->comparisons[i]);
    }
    kb_put_close(&json, ']');
    put_own_tree(&json, "machines", kb_machines_json(documents->reports, documents->report_count));
    fputs(",\n\"documents\": ", out);
    write_documents(out, documents);
    kb_put_close(&json, '}');
}
