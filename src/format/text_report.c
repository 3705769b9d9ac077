/* A report's page: its failures, its remarks and its outcome, around the tables and the summary. */
#include "format/text.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/failures.h"
#include "analysis/summary.h"
#include "analysis/tally.h"
#include "base/json.h"
#include "model/throughput.h"

void kb_page_failure(kb_page *page, const kb_failure *failure) {
    kb_page_detail(page, "%s, in the %s check", kb_failure_kind_name(failure->kind),
                   failure->check ? failure->check : "unnamed");
    if (failure->shrunk) {
        kb_page_detail(page, "shrunk to %s", failure->shrunk);
    }
    kb_strings lines = {0};
    kb_strings_split(&lines, failure->message ? failure->message : "", "\n");
    for (size_t i = 0; i < lines.count; i++) {
        kb_page_detail(page, "%s", lines.items[i]);
    }
    kb_strings_free(&lines);
    if (failure->repro) {
        char *command = failure->repro;
        kb_page_code(page, &(kb_strings){&command, 1});
    }
}

/* Reasons that differ only in a size could fill the screen. */
enum {
    MAX_REMARKS = 50
};

static void add_remarks(kb_groups *remarks, const kb_result *result, const kb_strings *texts) {
    for (size_t i = 0; i < texts->count; i++) {
        kb_groups_add(remarks, KB_KEY(result->family, result->variant, texts->items[i]), result);
    }
}

/* Each key is a family, a variant and the text. Frees `remarks`. */
static void list_remarks(kb_page *page, const char *title, kb_groups *remarks, bool name_case) {
    if (remarks->count) {
        kb_page_heading(page, "%s", title);
    }
    for (size_t i = 0; i < remarks->count && i < MAX_REMARKS; i++) {
        const kb_group *remark = remarks->items[i];
        const kb_result *first = remark->members[0];
        kb_page_item(page, KB_TONE_PLAIN, "%s %s: %s (%zu case%s%s%s)", first->family, first->variant,
                     remark->key.parts[2], remark->count, kb_plural((double)remark->count),
                     !name_case          ? ""
                     : remark->count > 1 ? ", first "
                                         : ": ",
                     name_case ? first->case_id : "");
    }
    if (remarks->count > MAX_REMARKS) {
        kb_page_item(page, KB_TONE_FAINT, "and %zu more, which the JSON report holds",
                     remarks->count - MAX_REMARKS);
    }
    kb_groups_free(remarks);
}

static bool is_summarised(const kb_report *report, const kb_result *result) {
    return kb_result_timed(result) &&
           (kb_spec_is_survey(result->spec) || kb_spec_is_model(report, result->spec)) &&
           (!result->library || kb_strings_contain(&result->allowances, KB_PEER_NAN));
}

/* Allowances, warnings, errors and variants that were given up, each once. */
static void write_remarks(kb_page *page, const kb_report *report) {
    kb_groups allowances = {0}, warnings = {0}, errors = {0}, given_up = {0};
    bool sweep = kb_report_is_sweep(report);
    for (size_t i = 0; i < report->result_count; i++) {
        const kb_result *result = &report->results[i];
        kb_key reason =
            KB_KEY(result->family, result->variant, result->reason ? result->reason : "no reason given");
        add_remarks(&warnings, result, &result->warnings);
        /* A sweep's table holds the allowances, and any other table holds the reasons. */
        if (!sweep && result->status != KB_STATUS_SKIP &&
            (page->verbose || page->markdown || !is_summarised(report, result))) {
            add_remarks(&allowances, result, &result->allowances);
        } else if (sweep && result->status == KB_STATUS_ERROR) {
            kb_groups_add(&errors, reason, result);
        } else if (sweep && kb_result_given_up(result)) {
            kb_groups_add(&given_up, reason, result);
        }
    }
    list_remarks(page, "Allowances", &allowances, false);
    list_remarks(page, "Warnings", &warnings, true);
    list_remarks(page, "Errors", &errors, true);
    list_remarks(page, "Not run", &given_up, false);
}

static void write_failure(kb_page *page, const kb_result *result, size_t cases, const char *traits) {
    char *title = kb_case_title(result->name, result->case_id);
    if (cases > 1) {
        kb_page_item(page, KB_TONE_BAD, "%s fails %zu cases, such as %s", result->variant, cases, title);
    } else {
        kb_page_item(page, KB_TONE_BAD, "%s fails %s", result->variant, title);
    }
    if (traits) {
        kb_page_detail(page, "%s", traits);
    }
    kb_page_failure(page, &result->failure);
    free(title);
}

static const kb_result *best_example(const kb_group *failures) {
    for (size_t i = 0; i < failures->count; i++) {
        const kb_result *result = failures->members[i];
        if (result->failure.shrunk) {
            return result;
        }
    }
    return failures->members[0];
}

/* A sweep shows each bug once; any other report shows each of its cases, and its traits with the first. */
static void write_bug(kb_page *page, const kb_bug *bug, bool sweep) {
    kb_groups shown = {0};
    for (size_t i = 0; i < bug->results.count; i++) {
        const kb_result *result = bug->results.members[i];
        kb_groups_add(&shown, KB_KEY(sweep ? NULL : result->case_id), result);
    }
    for (size_t i = 0; i < shown.count; i++) {
        write_failure(page, best_example(shown.items[i]), shown.items[i]->count, i ? NULL : bug->traits);
    }
    kb_groups_free(&shown);
}

static void write_failures(kb_page *page, const kb_report *report) {
    kb_bugs bugs = kb_bugs_of(report);
    if (bugs.count) {
        kb_page_heading(page, "Failures");
    }
    for (size_t i = 0; i < bugs.count; i++) {
        if (!kb_bug_recurs(&bugs, i)) {
            write_bug(page, &bugs.items[i], kb_report_is_sweep(report));
            kb_page_recurrences(page, &bugs, i);
        }
    }
    kb_bugs_free(&bugs);
}

static bool is_survey(const kb_report *report) {
    for (size_t i = 0; i < report->result_count; i++) {
        if (!kb_spec_is_survey(report->results[i].spec)) {
            return false;
        }
    }
    return kb_report_has_summary(report);
}

static void write_origin(kb_page *page, const kb_report *report) {
    const char *cpu = kb_json_string(report->machine, "cpu", "an unknown CPU");
    const char *label = kb_json_string(report->machine, "label", NULL);
    char *machine = kb_case_title(label && strcmp(label, cpu) != 0 ? label : NULL, cpu);
    kb_page_line(page, KB_TONE_FAINT, "kbench %s on %s",
                 kb_json_string(report->build, "version", "(unknown version)"), machine);
    free(machine);
    kb_page_devices(page, report->machine);
}

static bool has_speedups(const kb_report *report) {
    for (size_t i = 0; i < report->result_count; i++) {
        if (kb_speedup_of(&report->results[i]) > 0) {
            return true;
        }
    }
    return false;
}

static void write_baselines(kb_page *page, const kb_report *report, const char *baseline) {
    const cJSON *others = kb_json_get(report->options, "baselines"), *other = NULL;
    kb_text text;
    FILE *out = kb_text_open(&text);
    cJSON_ArrayForEach (other, others) {
        if (other->string && cJSON_IsString(other)) {
            fprintf(out, "; for %s, over %s", other->string, other->valuestring);
        }
    }
    char *exceptions = kb_text_close(&text);
    kb_page_line(page, KB_TONE_FAINT, "Speed-ups are over %s%s.", baseline, exceptions);
    free(exceptions);
}

static void write_caps(kb_page *page, const kb_report *report) {
    kb_strings lines = {0};
    for (size_t i = 0; i < report->result_count && lines.count < MAX_REMARKS; i++) {
        const kb_result *result = &report->results[i];
        for (size_t c = 0; c < result->caps.count; c++) {
            char *line = kb_format("%s by %s", result->variant, result->caps.items[c]);
            kb_strings_add_once(&lines, line);
            free(line);
        }
    }
    for (size_t i = 0; i < lines.count; i++) {
        kb_page_line(page, KB_TONE_WARN, "Capped: %s", lines.items[i]);
    }
    kb_strings_free(&lines);
}

static void write_caveats(kb_page *page, const kb_report *report) {
    const char *baseline = kb_json_string(report->options, "baseline", NULL);
    if (baseline && has_speedups(report) && (page->verbose || page->markdown || !is_survey(report))) {
        write_baselines(page, report, baseline);
    }
    write_caps(page, report);
    kb_page_noise(page, "Noise", report->machine);
    const char *worker = kb_json_string(report->options, "worker", "");
    if (*worker && kb_tally_report(report).timed) {
        kb_page_line(page, KB_TONE_WARN, "Times were taken under: %s", worker);
    }
    kb_page_target(page, report);
    kb_strings skipped = {0};
    kb_json_read_strings(report->options, "skip_checks", &skipped);
    if (skipped.count) {
        char *names = kb_strings_join(&skipped, ", ");
        kb_page_line(page, KB_TONE_WARN, "Skipped checks: %s", names);
        free(names);
    }
    kb_strings_free(&skipped);
    kb_strings limits = {0};
    kb_narrowing_sentences(report->options, &limits);
    for (size_t i = 0; i < limits.count; i++) {
        kb_page_line(page, KB_TONE_WARN, "%s", limits.items[i]);
    }
    kb_strings_free(&limits);
    kb_page_coverage(page, kb_report_coverage(report));
    if (report->usage_error) {
        kb_page_line(page, KB_TONE_BAD, "Error: %s", report->usage_error);
    }
}

static void write_counts(kb_page *page, const kb_report *report) {
    kb_tally tally = kb_tally_report(report);
    const size_t *counts = tally.statuses;
    char *warned = tally.warned ? kb_format(", %zu with warnings", tally.warned) : kb_copy("");
    bool bad = report->usage_error || counts[KB_STATUS_FAIL] || counts[KB_STATUS_ERROR] ||
               (tally.warned && kb_json_flag(report->options, "strict"));
    bool clean = counts[KB_STATUS_PASS] && !tally.warned && report->complete;
    kb_page_line(page,
                 bad     ? KB_TONE_BAD
                 : clean ? KB_TONE_GOOD
                         : KB_TONE_WARN,
                 "%zu case%s: %zu passed, %zu failed, %zu skipped, %zu error%s%s", tally.cases,
                 kb_plural((double)tally.cases), counts[KB_STATUS_PASS], counts[KB_STATUS_FAIL],
                 counts[KB_STATUS_SKIP], counts[KB_STATUS_ERROR], kb_plural((double)counts[KB_STATUS_ERROR]),
                 warned);
    free(warned);
}

static void write_outcome(kb_page *page, const kb_report *report) {
    kb_page_gap(page);
    (page->markdown ? write_counts : write_caveats)(page, report);
    (page->markdown ? write_caveats : write_counts)(page, report);
}

void kb_page_report(kb_page *page, const kb_report *report) {
    kb_page_gap(page);
    if (page->markdown || page->verbose || !is_survey(report)) {
        write_origin(page, report);
    }
    /* What matters most goes where the reader starts: the top of a document, the bottom of a terminal. */
    if (page->markdown) {
        write_outcome(page, report);
        write_failures(page, report);
        kb_page_summary(page, report);
        kb_page_throughput(page, report);
        write_remarks(page, report);
        kb_page_results(page, report);
    } else {
        kb_page_results(page, report);
        write_remarks(page, report);
        write_failures(page, report);
        kb_page_summary(page, report);
        kb_page_throughput(page, report);
        write_outcome(page, report);
    }
}
