/* What `bisect` prints: the ends, what was skipped, and last what it found. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "format/text.h"

enum {
    MOST_CHANGES = 5
};

static void write_changes(kb_page *page, const cJSON *changes) {
    int count = 0;
    for (const cJSON *change = changes->child; change && count++ < MOST_CHANGES; change = change->next) {
        const cJSON *failure = kb_json_get(change, "failure");
        char *title = kb_case_title(kb_json_string(change, "name", NULL), kb_json_string(change, "case", ""));
        kb_page_item(page, KB_TONE_PLAIN, "%s: %s%s on %s",
                     kb_json_get(change, "ratio") ? kb_show_ratio(kb_json_ratio(change)).text
                                                  : kb_json_string(change, "verdict", ""),
                     kb_json_string(change, "variant", ""), kb_json_get(change, "phase") ? " (prepare)" : "",
                     title);
        free(title);
        if (failure) {
            char *repro = kb_copy(kb_json_string(failure, "repro", ""));
            kb_page_detail(page, "%s", kb_json_string(failure, "message", ""));
            kb_page_code(page, &(kb_strings){&repro, 1});
            free(repro);
        }
        if (kb_json_flag(change, "accepted")) {
            kb_page_detail(page, "accepted: %s", kb_json_string(change, "reason", ""));
        }
    }
    if (cJSON_GetArraySize(changes) > MOST_CHANGES) {
        kb_page_item(page, KB_TONE_FAINT, "and %d more, which --format json lists",
                     cJSON_GetArraySize(changes) - MOST_CHANGES);
    }
}

static void write_steps(kb_page *page, const char *lead, const cJSON *steps) {
    const cJSON *step = NULL;
    cJSON_ArrayForEach (step, steps) {
        const cJSON *others = kb_json_get(step, "or"), *other = NULL;
        char *title = kb_commit_title(step);
        kb_page_heading(page, "%s: %s", lead, title);
        free(title);
        cJSON_ArrayForEach (other, others) {
            kb_page_item(page, KB_TONE_WARN, "or %.7s before it, which was skipped", other->valuestring);
        }
        if (kb_json_get(step, "merged_by")) {
            kb_page_item(page, KB_TONE_PLAIN, "merged by %s",
                         kb_commit_name(kb_json_get(step, "merged_by")).text);
        }
        if (kb_json_get(step, "reverted_by")) {
            kb_page_item(page, KB_TONE_WARN, "reverted by %s",
                         kb_commit_name(kb_json_get(step, "reverted_by")).text);
        }
        kb_page_item(page, KB_TONE_PLAIN,
                     "against %s%s, in a fresh race:", others->child ? "" : "its parent ",
                     kb_commit_name(kb_json_get(step, "against")).text);
        write_changes(page, kb_json_get(step, "changes"));
    }
}

static void write_slope(kb_page *page, const cJSON *slope, double threshold_percent) {
    kb_page_heading(page, "Gradual: %.0f commits add up, and none was shown to pass %g%% alone",
                    kb_json_number(slope, "commits", 0), threshold_percent);
    kb_page_item(page, KB_TONE_PLAIN, "%s..%s", kb_commit_name(kb_json_get(slope, "against")).text,
                 kb_commit_name(slope).text);
    write_changes(page, kb_json_get(slope, "changes"));
}

void kb_page_bisection(kb_page *page, const cJSON *bisection) {
    const cJSON *skipped = kb_json_get(bisection, "skipped"), *slopes = kb_json_get(bisection, "slopes"),
                *item = NULL;
    const cJSON *culprits = kb_json_get(bisection, "culprits");
    const double threshold = kb_json_number(bisection, "threshold_percent", 0);
    kb_page_commit(page, "good:", kb_json_get(bisection, "good"));
    kb_page_commit(page, "bad: ", kb_json_get(bisection, "bad"));
    cJSON_ArrayForEach (item, skipped) {
        kb_page_line(page, KB_TONE_WARN, "Skipped %s: %s", kb_commit_name(item).text,
                     kb_json_string(item, "reason", ""));
    }
    kb_page_noise(page, "Noise", kb_json_get(bisection, "machine"));
    write_steps(page, "Unsure", kb_json_get(bisection, "suspects"));
    cJSON_ArrayForEach (item, slopes) {
        write_slope(page, item, threshold);
    }
    write_steps(page, "Culprit", culprits);
    const char *doubt = kb_json_string(bisection, "doubt", NULL);
    if (doubt) {
        kb_page_gap(page);
        kb_page_line(page, KB_TONE_BAD, "Inconclusive: %s", doubt);
    } else if (!culprits->child && !slopes->child) {
        kb_page_gap(page);
        kb_page_line(page, KB_TONE_GOOD, "No culprit: nothing has broken, or got more than %g%% slower.",
                     threshold);
    }
}
