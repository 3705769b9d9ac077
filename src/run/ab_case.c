#include "run/ab_case.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static kb_variant_run *run_of(const kb_case_run *case_run, const kb_variant_info *variant) {
    for (size_t i = 0; i < case_run->run_count; i++) {
        if (case_run->runs[i].variant == variant) {
            return &case_run->runs[i];
        }
    }
    return NULL;
}

void kb_ab_case_enter(kb_ab_case *self, const kb_selection *selection) {
    kb_case_run *case_run = &self->case_run;
    kb_selection_enter(selection, case_run);
    /* The two sides' best may differ, and each is then timed if the other side has it. */
    for (size_t i = 0; i < case_run->run_count; i++) {
        const kb_variant_info *other = kb_counterpart(case_run->runs[i].variant);
        if (other && !other->unusable && !run_of(case_run, other)) {
            kb_case_run_add(case_run, other);
        }
    }
    for (size_t i = 0; i < case_run->run_count; i++) {
        kb_variant_run *run = &case_run->runs[i], *other = run_of(case_run, kb_counterpart(run->variant));
        if (run->variant->provider->is_old) {
            KB_APPEND(self->ab_tests, self->count, (kb_ab_test){.sides = {{.run = run}, {.run = other}}});
        } else if (!other) {
            KB_APPEND(self->ab_tests, self->count, (kb_ab_test){.sides = {{.run = NULL}, {.run = run}}});
        }
    }
}

void kb_ab_case_close(kb_ab_case *self) {
    for (size_t i = 0; i < self->count; i++) {
        kb_ab_test_free(&self->ab_tests[i]);
    }
    free(self->ab_tests);
    kb_case_run_close(&self->case_run);
}

static bool passes(const kb_variant_run *run) {
    return run && kb_run_passes(run);
}

static char *why_no_result(const char *side, const kb_variant_run *run) {
    if (!run) {
        return kb_format("the %s side has no such variant that can run here", side);
    }
    const kb_result *result = &run->result;
    if (result->status == KB_STATUS_FAIL) {
        return kb_format("the %s side fails its checks: %s", side, result->failure.message);
    }
    return kb_format("the %s side has no result: %s", side, result->reason);
}

static void add_line(kb_strings *list, const kb_result *about, const char *text) {
    KB_APPEND(list->items, list->count, kb_format("%s on %s: %s", about->variant, about->case_id, text));
}

/* What no verdict shows: the new side's warnings, and either side's errors. */
static void record_remarks(const kb_ab_test *ab_test, kb_comparison *comparison) {
    for (int side = 0; side < KB_SIDES; side++) {
        const kb_variant_run *run = ab_test->sides[side].run;
        if (run && run->result.status == KB_STATUS_ERROR) {
            char *why = why_no_result(side == KB_NEW ? "new" : "old", run);
            add_line(&comparison->errors, &run->result, why);
            free(why);
        }
        for (size_t i = 0; side == KB_NEW && run && i < run->result.warnings.count; i++) {
            char *warning =
                kb_format("%s on the new side: %s", run->result.variant, run->result.warnings.items[i]);
            kb_strings_add_once(&comparison->warnings, warning);
            free(warning);
        }
    }
}

/* Single slices are compared, so only a great change counts. */
static void warn_of_slow_values(const kb_result *before, const kb_result *after, kb_comparison *comparison) {
    for (size_t i = 0; i < after->slow_value_count; i++) {
        const kb_slow_values *slow = &after->slow_values[i];
        double old_ratio = 2;
        for (size_t j = 0; j < before->slow_value_count; j++) {
            /* Either may have had the values in only part of the tensor. */
            const char *values = before->slow_values[j].values;
            if (strstr(values, slow->values) || strstr(slow->values, values)) {
                old_ratio = strcmp(values, slow->values) == 0 ? before->slow_values[j].ratio : INFINITY;
            }
        }
        if (slow->ratio > 2 * old_ratio) {
            char *text = kb_format("the new side takes %.0f times as long for %s", slow->ratio, slow->values);
            add_line(&comparison->warnings, after, text);
            free(text);
        }
    }
}

static kb_change change_of(const kb_result *about) {
    kb_change change = kb_change_new(about->case_id, about->name, about->variant, KB_VERDICT_UNSURE);
    change.case_index = about->case_index;
    return change;
}

static void record_outcome(const kb_ab_test *ab_test, const kb_ab_outcome *outcome,
                           kb_comparison *comparison) {
    const kb_timed_variant *before = &ab_test->sides[KB_OLD], *after = &ab_test->sides[KB_NEW];
    kb_change change = change_of(&after->run->result);
    change.of_prepare = outcome == &ab_test->prepare;
    change.old_ns = outcome->ns[KB_OLD];
    change.new_ns = outcome->ns[KB_NEW];
    change.pairs = ab_test->pair_count;
    change.seconds = ab_test->seconds;
    if (!change.of_prepare) {
        change.calls = after->samples.calls;
        change.old_prepare_ns = before->prepare_ns.count ? ab_test->prepare.ns[KB_OLD] : NAN;
        change.new_prepare_ns = after->prepare_ns.count ? ab_test->prepare.ns[KB_NEW] : NAN;
    }
    kb_change_decide(&change, &outcome->decision);
    KB_APPEND(comparison->changes, comparison->change_count, change);
}

static void record_ab_test(const kb_ab_test *ab_test, kb_comparison *comparison) {
    const kb_variant_run *before = ab_test->sides[KB_OLD].run, *after = ab_test->sides[KB_NEW].run;
    const kb_result *about = after ? &after->result : &before->result;
    record_remarks(ab_test, comparison);
    if (passes(before) && passes(after)) {
        record_outcome(ab_test, &ab_test->call, comparison);
        if (ab_test->prepare.decision.verdict != KB_VERDICT_SAME) {
            record_outcome(ab_test, &ab_test->prepare, comparison);
        }
        warn_of_slow_values(&before->result, about, comparison);
    } else if (after && about->status == KB_STATUS_FAIL) {
        kb_change change = change_of(about);
        kb_change_break(&change, &about->failure);
        change.old_fails = before && before->result.status == KB_STATUS_FAIL;
        KB_APPEND(comparison->changes, comparison->change_count, change);
    } else if (passes(before) || passes(after)) {
        kb_change change = change_of(about);
        change.verdict = passes(before) ? KB_VERDICT_MISSING : KB_VERDICT_ADDED;
        change.note = passes(before) ? why_no_result("new", after) : why_no_result("old", before);
        KB_APPEND(comparison->changes, comparison->change_count, change);
    } else if (before && before->result.status == KB_STATUS_FAIL) {
        add_line(&comparison->notes, about, "it fails on the old side, and doesn't run on the new one");
    }
}

void kb_ab_case_record(const kb_ab_case *self, kb_comparison *comparison) {
    for (size_t i = 0; i < self->count; i++) {
        record_ab_test(&self->ab_tests[i], comparison);
    }
    for (size_t i = 0; i < self->case_run.run_count; i++) {
        if (self->case_run.runs[i].result.status != KB_STATUS_SKIP) {
            return;
        }
    }
    /* Its variants get no verdicts, so nothing else would show that the case guards nothing. */
    KB_APPEND(comparison->notes.items, comparison->notes.count,
              kb_format("no variant of either side runs %s", self->case_run.id));
}
