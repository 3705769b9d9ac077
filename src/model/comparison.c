#include "model/comparison.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/units.h"
#include "model/coverage.h"

kb_comparison kb_comparison_empty(double threshold_percent, bool strict) {
    return (kb_comparison){
        .complete = true, .strict = strict, .threshold_percent = threshold_percent, .drift_percent = NAN};
}

kb_change kb_change_new(const char *case_id, const char *name, const char *variant, kb_verdict verdict) {
    return (kb_change){
        .case_id = kb_copy(case_id),
        .case_key = kb_id_key_of(case_id),
        .name = kb_copy(name),
        .variant = kb_copy(variant),
        .verdict = verdict,
        .ratio = {NAN, NAN, NAN},
        .old_ns = NAN,
        .new_ns = NAN,
        .old_prepare_ns = NAN,
        .new_prepare_ns = NAN,
        .calls = NAN,
        .seconds = NAN,
        .detectable_ratio = NAN,
        .settle_seconds = NAN,
        .max_ratio = NAN,
    };
}

void kb_change_decide(kb_change *change, const kb_decision *decision) {
    change->verdict = decision->verdict;
    change->ratio = decision->ratio;
    change->detectable_ratio = decision->detectable_ratio;
    bool forecast = decision->more_pairs && change->pairs;
    change->settle_seconds =
        forecast ? change->seconds / (double)change->pairs * (double)decision->more_pairs : NAN;
}

void kb_change_break(kb_change *change, const kb_failure *failure) {
    change->verdict = KB_VERDICT_BROKEN;
    kb_failure_free(&change->failure);
    change->failure = (kb_failure){
        .kind = failure->kind,
        .check = kb_copy(failure->check),
        .message = kb_copy(failure->message ? failure->message : ""),
        .repro = kb_copy(failure->repro),
        .shrunk = kb_copy(failure->shrunk),
        .signature = kb_copy(failure->signature),
    };
}

void kb_change_free(kb_change *change) {
    free(change->case_id);
    free(change->name);
    free(change->variant);
    free(change->note);
    kb_failure_free(&change->failure);
    free(change->accepted);
    *change = (kb_change){0};
}

void kb_comparison_free(kb_comparison *comparison) {
    for (size_t i = 0; i < comparison->change_count; i++) {
        kb_change_free(&comparison->changes[i]);
    }
    free(comparison->changes);
    cJSON_Delete(comparison->machine);
    cJSON_Delete(comparison->build);
    cJSON_Delete(comparison->options);
    cJSON_Delete(comparison->old_side);
    cJSON_Delete(comparison->new_side);
    cJSON_Delete(comparison->shard);
    free(comparison->date);
    free(comparison->stop_reason);
    free(comparison->usage_error);
    kb_strings_free(&comparison->errors);
    kb_strings_free(&comparison->warnings);
    kb_strings_free(&comparison->notes);
    *comparison = (kb_comparison){0};
}

kb_shown kb_commit_name(const cJSON *commit) {
    kb_shown name;
    snprintf(name.text, sizeof name.text, "%.7s%s", kb_json_string(commit, "commit", ""),
             kb_json_flag(commit, "dirty") ? "+changes" : "");
    return name;
}

char *kb_commit_title(const cJSON *commit) {
    const char *revision = kb_json_string(commit, "revision", "");
    kb_strings names = {0};
    kb_json_read_strings(commit, "tags", &names);
    if (strncmp(revision, kb_json_string(commit, "commit", ""), strlen(revision)) != 0) {
        kb_strings_add_once(&names, revision);
    }
    char *list = kb_strings_join(&names, ", ");
    char *title = kb_format("%s%s%s%s %s", kb_commit_name(commit).text, *list ? " (" : "", list,
                            *list ? ")" : "", kb_json_string(commit, "subject", ""));
    free(list);
    kb_strings_free(&names);
    return title;
}

const char *kb_change_phase(const kb_change *change) {
    return change->of_prepare ? "prepare" : NULL;
}

char *kb_change_subject(const kb_change *change) {
    return kb_format("%s%s", change->variant, change->of_prepare ? " (prepare)" : "");
}

bool kb_change_fails(const kb_change *change, bool strict) {
    switch (change->verdict) {
    case KB_VERDICT_BROKEN:
        return true;
    case KB_VERDICT_SLOWER:
    case KB_VERDICT_MISSING:
        return !change->accepted;
    case KB_VERDICT_UNSURE:
        return strict && !change->accepted;
    default:
        return false;
    }
}

kb_exit kb_change_exit(const kb_change *change, const kb_comparison *comparison) {
    if (kb_change_fails(change, comparison->strict)) {
        return KB_EXIT_FAILED;
    }
    /* A change of `prepare` has a threshold of its own, and exists only beyond it. */
    const double threshold = change->of_prepare ? 0 : comparison->threshold_percent / 100;
    const bool suspect = change->verdict == KB_VERDICT_UNSURE && !change->accepted &&
                         change->ratio.middle > fmax(1 + threshold, change->max_ratio);
    return suspect ? KB_EXIT_MACHINE : KB_EXIT_OK;
}

static int rank_of(const kb_change *change) {
    return (int)change->verdict + (kb_change_fails(change, true) ? 0 : KB_VERDICT_COUNT);
}

static double size_of(const kb_change *change) {
    if (change->verdict == KB_VERDICT_UNSURE) {
        return change->ratio.middle > 1 ? log(change->ratio.middle) : 0;
    }
    bool moved = change->verdict == KB_VERDICT_SLOWER || change->verdict == KB_VERDICT_FASTER;
    return moved && change->ratio.middle > 0 ? fabs(log(change->ratio.middle)) : 0;
}

static int by_importance(const void *left, const void *right) {
    const kb_change *a = *(const kb_change *const *)left, *b = *(const kb_change *const *)right;
    if (rank_of(a) != rank_of(b)) {
        return rank_of(a) - rank_of(b);
    }
    if (size_of(a) != size_of(b)) {
        return size_of(a) > size_of(b) ? -1 : 1;
    }
    return (a > b) - (a < b);
}

const kb_change **kb_changes_ordered(const kb_comparison *comparison) {
    const kb_change **order = kb_alloc(comparison->change_count, sizeof(kb_change *));
    for (size_t i = 0; i < comparison->change_count; i++) {
        order[i] = &comparison->changes[i];
    }
    qsort(order, comparison->change_count, sizeof(kb_change *), by_importance);
    return order;
}

static void explain_suspects(const kb_change *worst, size_t count, kb_error *why) {
    char *subject = kb_change_subject(worst);
    char *others = count > 1 ? kb_format(", like %zu more", count - 1) : kb_copy("");
    kb_error_set(why, KB_EXIT_MACHINE,
                 "%.100s on %.200s is unsure but looks slower (%s)%s: measure for longer or on a quieter "
                 "machine, or allow it with --accept",
                 subject, worst->case_id, kb_show_change(worst->ratio.middle).text, others);
    free(others);
    free(subject);
}

kb_exit kb_comparison_exit(const kb_comparison *comparison, kb_error *why) {
    const size_t errors = comparison->errors.count, warnings = comparison->warnings.count;
    size_t failing = 0, compared = 0, calls = 0, unsure = 0, suspects = 0;
    const kb_change *worst = NULL;
    for (size_t i = 0; i < comparison->change_count; i++) {
        const kb_change *change = &comparison->changes[i];
        failing += kb_change_fails(change, comparison->strict);
        compared += change->verdict != KB_VERDICT_MISSING && change->verdict != KB_VERDICT_ADDED;
        calls += !change->of_prepare;
        unsure += !change->of_prepare && change->verdict == KB_VERDICT_UNSURE && !change->accepted;
        if (kb_change_exit(change, comparison) == KB_EXIT_MACHINE) {
            worst = worst && worst->ratio.middle >= change->ratio.middle ? worst : change;
            suspects++;
        }
    }
    *why = (kb_error){.exit = KB_EXIT_OK};
    if (comparison->usage_error) {
        kb_error_set(why, KB_EXIT_USAGE, "%s", comparison->usage_error);
    } else if (failing) {
        why->exit = KB_EXIT_FAILED;
    } else if (compared == 0 && errors == 0 && !kb_shard_is_partial(comparison->shard)) {
        kb_error_set(why, KB_EXIT_USAGE,
                     "nothing was compared: no variant passed and was timed on both sides");
    } else if (comparison->strict && warnings) {
        kb_error_set(why, KB_EXIT_FAILED, "%zu warning%s, with --strict", warnings,
                     kb_plural((double)warnings));
    } else if (errors) {
        kb_error_set(why, comparison->strict ? KB_EXIT_FAILED : KB_EXIT_MACHINE,
                     "%zu error%s left the comparison with gaps", errors, kb_plural((double)errors));
    } else if (worst) {
        explain_suspects(worst, suspects, why);
    } else if (2 * unsure > calls) {
        kb_error_set(why, KB_EXIT_MACHINE,
                     "%zu of %zu verdicts are unsure: measure for longer or on a quieter machine, or raise "
                     "--threshold",
                     unsure, calls);
    }
    return why->exit;
}

const char *kb_verdict_name(kb_verdict verdict) {
    static const char *const names[KB_VERDICT_COUNT] = {"broken", "slower", "missing", "unsure",
                                                        "faster", "added",  "same"};
    return names[verdict];
}

char *kb_change_remark(const kb_change *change) {
    kb_strings parts = {0};
    if (change->accepted) {
        KB_APPEND(parts.items, parts.count, kb_format("accepted: %s", change->accepted));
    }
    if (!change->accepted && !isnan(change->max_ratio)) {
        KB_APPEND(parts.items, parts.count,
                  kb_format("--accept allows up to %s", kb_show_change(change->max_ratio).text));
    }
    if (change->old_fails) {
        kb_strings_add(&parts, "the old side fails too");
    }
    if (change->note) {
        kb_strings_add(&parts, change->note);
    }
    if (change->verdict == KB_VERDICT_UNSURE && !isnan(change->detectable_ratio)) {
        KB_APPEND(
            parts.items, parts.count,
            kb_format("a slowdown under %s could be missed", kb_show_change(change->detectable_ratio).text));
    }
    if (change->verdict == KB_VERDICT_UNSURE && !isnan(change->settle_seconds)) {
        KB_APPEND(parts.items, parts.count,
                  kb_format("about %s more would settle it", kb_show_wait(change->settle_seconds).text));
    } else if (change->verdict == KB_VERDICT_UNSURE && change->pairs && !isnan(change->detectable_ratio)) {
        kb_strings_add(&parts, "too near the threshold for more time to settle it");
    }
    char *remark = parts.count ? kb_strings_join(&parts, "; ") : NULL;
    kb_strings_free(&parts);
    return remark;
}

char *kb_change_interval(const kb_change *change) {
    if (isnan(change->ratio.low) || isnan(change->ratio.high)) {
        return NULL;
    }
    return isinf(change->ratio.high) ? kb_copy("unbounded")
                                     : kb_format("%s to %s", kb_show_change(change->ratio.low).text,
                                                 kb_show_change(change->ratio.high).text);
}

/* "1 slower (1 accepted), 28 same" */
static char *count_verdicts(const kb_comparison *comparison) {
    size_t counts[KB_VERDICT_COUNT] = {0}, accepted[KB_VERDICT_COUNT] = {0};
    for (size_t i = 0; i < comparison->change_count; i++) {
        counts[comparison->changes[i].verdict]++;
        accepted[comparison->changes[i].verdict] += comparison->changes[i].accepted != NULL;
    }
    kb_text text;
    FILE *out = kb_text_open(&text);
    const char *separator = "";
    for (int verdict = 0; verdict < KB_VERDICT_COUNT; verdict++) {
        if (counts[verdict]) {
            fprintf(out, "%s%zu %s", separator, counts[verdict], kb_verdict_name((kb_verdict)verdict));
            separator = ", ";
        }
        if (accepted[verdict]) {
            fprintf(out, " (%zu accepted)", accepted[verdict]);
        }
    }
    fputs(comparison->change_count ? "" : "no verdicts", out);
    return kb_text_close(&text);
}

kb_gate_outcome kb_comparison_outcome(const kb_comparison *comparison) {
    static const char *const outcomes[] = {[KB_EXIT_OK] = "Passed",
                                           [KB_EXIT_FAILED] = "Failed",
                                           [KB_EXIT_USAGE] = "No result",
                                           [KB_EXIT_MACHINE] = "Inconclusive"};
    kb_error why;
    kb_exit code = kb_comparison_exit(comparison, &why);
    bool partial = !comparison->complete && code == KB_EXIT_OK;
    char *counts = count_verdicts(comparison);
    char *detail = kb_format("%s%s%s", counts, *why.message ? "; " : "", why.message);
    free(counts);
    return (kb_gate_outcome){code == KB_EXIT_OK, partial ? "Passed so far" : outcomes[code], detail};
}
