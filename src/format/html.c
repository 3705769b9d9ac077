/* Fills in web/page.html, and keeps users' text inert. The page's script draws everything, from this data:
 *
 *   "documents": as they are stored, but slimmer. Only a case's first result names the case, and a time keeps
 *                its samples only if they are too few for a 95% interval. Or the one of `history`.
 *   "reports":   for each report, its "summary" (analysis/summary.h), "noise", "totals" (analysis/tally.h),
 * "bugs" (analysis/failures.h, with results by their index), "coverage" (model/coverage.h) and "throughput"
 * (model/throughput.h) "gates":     for each comparison, "passed", "outcome", "detail", "noise", "coverage",
 * the text to "accept", and for each of its "changes", whether it "fails" and its "remark" "machines":  side
 * by side (analysis/machines.h), if they can be */
#include "format/formats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/accept.h"
#include "analysis/failures.h"
#include "analysis/machines.h"
#include "analysis/summary.h"
#include "analysis/tally.h"
#include "base/json.h"
#include "base/memory.h"
#include "embedded.h"
#include "model/coverage.h"
#include "model/throughput.h"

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
        /* A model's throughput can't be worked out from those. */
        reports[i].options = cJSON_Duplicate(reports[i].options, true);
        cJSON_DeleteItemFromObjectCaseSensitive(reports[i].options, "models");
    }
    kb_documents slim = *documents;
    slim.reports = reports;
    kb_write_json(out, &slim);
    for (size_t i = 0; i < documents->report_count; i++) {
        free(reports[i].results);
        cJSON_Delete(reports[i].options);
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

static void put_bugs(kb_json_writer *json, const kb_report *report) {
    kb_bugs bugs = kb_bugs_of(report);
    kb_put_open(json, "bugs", '[');
    for (size_t b = 0; b < bugs.count; b++) {
        const kb_bug *bug = &bugs.items[b];
        kb_put_open(json, NULL, '{');
        kb_put_text(json, "traits", bug->traits);
        kb_put_open(json, "results", '[');
        for (size_t i = 0; i < bug->results.count; i++) {
            kb_put_number(json, NULL, (double)((const kb_result *)bug->results.members[i] - report->results));
        }
        kb_put_close(json, ']');
        kb_put_close(json, '}');
    }
    kb_put_close(json, ']');
    kb_bugs_free(&bugs);
}

static void put_report(kb_json_writer *json, const kb_report *report) {
    kb_put_open(json, NULL, '{');
    put_own_tree(json, "summary", kb_summary_json(report));
    kb_strings noise = {0};
    kb_noise_sentences(report->machine, &noise);
    kb_put_strings(json, "noise", &noise);
    kb_strings_free(&noise);
    put_own_tree(json, "throughput", kb_throughput_of(report));
    put_totals(json, report);
    put_bugs(json, report);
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
    kb_gate_outcome outcome = kb_comparison_outcome(comparison);
    kb_strings accept = {0};
    kb_accept_suggestions(comparison, &accept);
    kb_put_open(json, NULL, '{');
    kb_put_flag(json, "passed", outcome.passed);
    kb_put_text(json, "outcome", outcome.headline);
    put_own_text(json, "detail", outcome.detail);
    put_noise(json, comparison);
    put_own_text(json, "accept", kb_strings_join(&accept, "\n"));
    put_coverage(json, kb_comparison_coverage(comparison));
    put_changes(json, comparison);
    kb_put_close(json, '}');
    kb_strings_free(&accept);
}

static void write_json(FILE *out, const kb_documents *documents) {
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

/* The template, and then the styles and scripts in order: see mk/embedded.mk. */
extern const kb_embedded_file kb_html_files[];

enum {
    MAX_TEXT_LINES = 2000
};

static char *capture(void (*write)(FILE *, const kb_documents *), const kb_documents *documents) {
    kb_text text;
    write(kb_text_open(&text), documents);
    return kb_text_close(&text);
}

/* Inside a script element, only a "<" can start anything, and in JSON only a string can hold one. */
static void write_data(FILE *out, const kb_documents *documents) {
    char *json = capture(write_json, documents);
    for (const char *at = json; *at; at++) {
        if (*at == '<') {
            fputs_unlocked("\\u003c", out);
        } else {
            fputc_unlocked(*at, out);
        }
    }
    free(json);
}

/* The terminal's page, for a reader without scripts. A long one keeps its end, with failures and outcome. */
static void write_text(FILE *out, const kb_documents *documents) {
    kb_documents whole = *documents;
    whole.verbose = true;
    char *text = capture(kb_write_table, &whole);
    const char *at = kb_last_lines(text, MAX_TEXT_LINES);
    if (at > text) {
        fprintf(out, "(These are the last %d lines.)\n", MAX_TEXT_LINES);
    }
    for (; *at; at++) {
        if (*at == '<' || *at == '&') {
            fputs_unlocked(*at == '<' ? "&lt;" : "&amp;", out);
        } else {
            fputc_unlocked(*at, out);
        }
    }
    free(text);
}

static void write_files(FILE *out, const char *extension) {
    for (const kb_embedded_file *file = kb_html_files; file->name; file++) {
        if (strcmp(strrchr(file->name, '.'), extension) == 0) {
            fwrite(file->bytes, 1, file->size, out);
        }
    }
}

/* A slot is {{data}}, {{text}}, or an extension such as {{.js}} for all files of that kind. */
static void write_slot(FILE *out, const char *slot, const kb_documents *documents) {
    if (strcmp(slot, "data") == 0) {
        write_data(out, documents);
    } else if (strcmp(slot, "text") == 0) {
        write_text(out, documents);
    } else {
        write_files(out, slot);
    }
}

void kb_write_html(FILE *out, const kb_documents *documents) {
    const char *rest = (const char *)kb_html_files[0].bytes;
    for (const char *open = NULL; (open = strstr(rest, "{{"));) {
        const int length = (int)strcspn(open + 2, "}");
        char *slot = kb_format("%.*s", length, open + 2);
        fwrite(rest, 1, (size_t)(open - rest), out);
        write_slot(out, slot, documents);
        rest = open + length + strlen("{{}}");
        free(slot);
    }
    fputs(rest, out);
}
