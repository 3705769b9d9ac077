#include <stdlib.h>
#include <string.h>

#include "analysis/tally.h"
#include "analysis/trait.h"
#include "format/sections.h"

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
static void write_remarks(kb_page *page, const char *title, kb_groups *remarks, bool name_case) {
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

void kb_section_remarks(kb_page *page, const kb_report *report) {
    kb_groups allowances = {0}, warnings = {0}, errors = {0}, given_up = {0};
    bool sweep = kb_report_is_sweep(report);
    for (size_t i = 0; i < report->result_count; i++) {
        const kb_result *result = &report->results[i];
        kb_key reason =
            KB_KEY(result->family, result->variant, result->reason ? result->reason : "no reason given");
        add_remarks(&warnings, result, &result->warnings);
        /* A sweep's table holds the allowances, and any other table holds the reasons. */
        if (!sweep && result->status != KB_STATUS_SKIP) {
            add_remarks(&allowances, result, &result->allowances);
        } else if (sweep && result->status == KB_STATUS_ERROR) {
            kb_groups_add(&errors, reason, result);
        } else if (sweep && kb_result_given_up(result)) {
            kb_groups_add(&given_up, reason, result);
        }
    }
    write_remarks(page, "Allowances", &allowances, false);
    write_remarks(page, "Warnings", &warnings, true);
    write_remarks(page, "Errors", &errors, true);
    write_remarks(page, "Not run", &given_up, false);
}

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

/* A sweep shows failures that look alike once; any other report shows each, and their traits with the first.
 */
static void write_alike(kb_page *page, const kb_group *alike, const kb_groups *passes, bool sweep) {
    char *traits =
        kb_common_traits(alike, kb_groups_find(passes, KB_KEY(alike->key.parts[0], alike->key.parts[1])));
    kb_groups shown = {0};
    for (size_t i = 0; i < alike->count; i++) {
        const kb_result *result = alike->members[i];
        kb_groups_add(&shown, KB_KEY(sweep ? NULL : result->case_id), result);
    }
    for (size_t i = 0; i < shown.count; i++) {
        write_failure(page, best_example(shown.items[i]), shown.items[i]->count, i ? NULL : traits);
    }
    kb_groups_free(&shown);
    free(traits);
}

/* Each distinct failure of one variant. */
static void write_distinct(kb_page *page, const kb_group *failures, const kb_groups *passes, bool sweep) {
    kb_groups alike = {0};
    for (size_t i = 0; i < failures->count; i++) {
        const kb_result *result = failures->members[i];
        const char *signature = result->failure.signature;
        kb_groups_add(&alike,
                      KB_KEY(result->family, result->variant,
                             signature ? signature : kb_failure_kind_name(result->failure.kind)),
                      result);
    }
    for (size_t i = 0; i < alike.count; i++) {
        write_alike(page, alike.items[i], passes, sweep);
    }
    kb_groups_free(&alike);
}

/* Failures on special values come last, since they often matter least, and can be so many as to hide the
 * rest. */
void kb_section_failures(kb_page *page, const kb_report *report) {
    kb_groups passes = {0}, ordinary = {0}, special = {0};
    for (size_t i = 0; i < report->result_count; i++) {
        const kb_result *result = &report->results[i];
        const char *check = result->failure.check;
        const kb_key variant = KB_KEY(result->family, result->variant);
        if (result->status == KB_STATUS_FAIL) {
            kb_groups_add(check && strcmp(check, "special") == 0 ? &special : &ordinary, variant, result);
        } else if (result->status == KB_STATUS_PASS) {
            kb_groups_add(&passes, variant, result);
        }
    }
    if (ordinary.count + special.count) {
        kb_page_heading(page, "Failures");
    }
    for (size_t i = 0; i < ordinary.count + special.count; i++) {
        write_distinct(page, i < ordinary.count ? ordinary.items[i] : special.items[i - ordinary.count],
                       &passes, kb_report_is_sweep(report));
    }
    kb_groups_free(&special);
    kb_groups_free(&ordinary);
    kb_groups_free(&passes);
}
