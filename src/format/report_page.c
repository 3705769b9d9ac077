#include <stdlib.h>
#include <string.h>

#include "analysis/tally.h"
#include "base/json.h"
#include "format/devices.h"
#include "format/sections.h"
#include "format/summary_page.h"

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

static void write_caveats(kb_page *page, const kb_report *report) {
    const char *baseline = kb_json_string(report->options, "baseline", NULL);
    if (baseline && has_speedups(report) && !kb_report_is_survey(report)) {
        write_baselines(page, report, baseline);
    }
    kb_page_noise(page, "Noise", report->machine);
    const char *worker = kb_json_string(report->options, "worker", "");
    if (*worker && kb_tally_report(report).timed) {
        kb_page_line(page, KB_TONE_WARN, "Times were taken under: %s", worker);
    }
    kb_strings skipped = {0};
    kb_json_read_strings(report->options, "skip_checks", &skipped);
    if (skipped.count) {
        char *names = kb_strings_join(&skipped, ", ");
        kb_page_line(page, KB_TONE_WARN, "Skipped checks: %s", names);
        free(names);
    }
    kb_strings_free(&skipped);
    kb_section_coverage(page, kb_report_coverage(report));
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

static void write_tables(kb_page *page, const kb_report *report) {
    if (page->markdown && report->result_count) {
        kb_page_heading(page, "Results");
    }
    if (kb_report_is_sweep(report)) {
        kb_section_sweep(page, report);
    } else {
        kb_section_results(page, report);
        kb_section_totals(page, report);
    }
}

static void write_summary(kb_page *page, const kb_report *report) {
    if (kb_report_is_survey(report)) {
        kb_section_summary(page, report);
    }
}

void kb_page_report(kb_page *page, const kb_report *report) {
    kb_page_gap(page);
    write_origin(page, report);
    /* What matters most goes where the reader starts: the top of a document, the bottom of a terminal. */
    if (page->markdown) {
        write_outcome(page, report);
        kb_section_failures(page, report);
        write_summary(page, report);
        kb_section_remarks(page, report);
        write_tables(page, report);
    } else {
        write_tables(page, report);
        kb_section_remarks(page, report);
        kb_section_failures(page, report);
        write_summary(page, report);
        write_outcome(page, report);
    }
}
