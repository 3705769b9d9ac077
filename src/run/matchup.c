#include "run/matchup.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static kb_entry *entry_of(const kb_trial *trial, const kb_offer *offer) {
    for (size_t i = 0; i < trial->entry_count; i++) {
        if (trial->entries[i].offer == offer) {
            return &trial->entries[i];
        }
    }
    return NULL;
}

void kb_matchup_enter(kb_matchup *self, const kb_lineup *lineup, const kb_sides *sides) {
    kb_trial *trial = &self->trial;
    kb_lineup_enter(lineup, trial);
    /* The two sides' best may differ, and each is then raced if the other side has it. */
    for (size_t i = 0; i < trial->entry_count; i++) {
        const kb_offer *other = kb_counterpart(sides, trial->entries[i].offer);
        if (other && !other->unusable && !entry_of(trial, other)) {
            kb_trial_enter(trial, other);
        }
    }
    for (size_t i = 0; i < trial->entry_count; i++) {
        kb_entry *entry = &trial->entries[i], *other = entry_of(trial, kb_counterpart(sides, entry->offer));
        if (entry->offer->provider == sides->before) {
            KB_APPEND(self->duels, self->count, (kb_duel){.sides = {{.entry = entry}, {.entry = other}}});
        } else if (!other) {
            KB_APPEND(self->duels, self->count, (kb_duel){.sides = {{.entry = NULL}, {.entry = entry}}});
        }
    }
}

void kb_matchup_close(kb_matchup *self) {
    for (size_t i = 0; i < self->count; i++) {
        kb_duel_free(&self->duels[i]);
    }
    free(self->duels);
    kb_trial_close(&self->trial);
}

static bool passes(const kb_entry *entry) {
    return entry && kb_entry_stands(entry);
}

static char *why_no_result(const char *side, const kb_entry *entry) {
    if (!entry) {
        return kb_format("the %s side has no such variant that can run here", side);
    }
    const kb_result *result = &entry->result;
    if (result->status == KB_STATUS_FAIL) {
        return kb_format("the %s side fails its checks: %s", side, result->failure.message);
    }
    return kb_format("the %s side has no result: %s", side, result->reason);
}

static void add_line(kb_strings *list, const kb_result *about, const char *text) {
    KB_APPEND(list->items, list->count, kb_format("%s on %s: %s", about->variant, about->case_id, text));
}

/* What no verdict shows: the new side's warnings, and either side's errors. */
static void record_remarks(const kb_duel *duel, kb_comparison *comparison) {
    for (int side = 0; side < KB_SIDES; side++) {
        const kb_entry *entry = duel->sides[side].entry;
        if (entry && entry->result.status == KB_STATUS_ERROR) {
            char *why = why_no_result(side == KB_NEW ? "new" : "old", entry);
            add_line(&comparison->errors, &entry->result, why);
            free(why);
        }
        for (size_t i = 0; side == KB_NEW && entry && i < entry->result.warnings.count; i++) {
            char *warning =
                kb_format("%s on the new side: %s", entry->result.variant, entry->result.warnings.items[i]);
            kb_strings_add_once(&comparison->warnings, warning);
            free(warning);
        }
    }
}

/* Single turns are compared, so only a great change counts. */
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

static void record_standing(const kb_duel *duel, const kb_standing *standing, kb_comparison *comparison) {
    const kb_contender *before = &duel->sides[KB_OLD], *after = &duel->sides[KB_NEW];
    kb_change change = change_of(&after->entry->result);
    change.of_prepare = standing == &duel->prepare;
    change.old_ns = standing->ns[KB_OLD];
    change.new_ns = standing->ns[KB_NEW];
    change.pairs = duel->pair_count;
    change.seconds = duel->seconds;
    if (!change.of_prepare) {
        change.calls = after->samples.calls;
        change.old_prepare_ns = before->prepare_ns.count ? duel->prepare.ns[KB_OLD] : NAN;
        change.new_prepare_ns = after->prepare_ns.count ? duel->prepare.ns[KB_NEW] : NAN;
    }
    kb_change_decide(&change, &standing->decision);
    KB_APPEND(comparison->changes, comparison->change_count, change);
}

static void record_duel(const kb_duel *duel, kb_comparison *comparison) {
    const kb_entry *before = duel->sides[KB_OLD].entry, *after = duel->sides[KB_NEW].entry;
    const kb_result *about = after ? &after->result : &before->result;
    record_remarks(duel, comparison);
    if (passes(before) && passes(after)) {
        record_standing(duel, &duel->call, comparison);
        if (duel->prepare.decision.verdict != KB_VERDICT_SAME) {
            record_standing(duel, &duel->prepare, comparison);
        }
        warn_of_slow_values(&before->result, about, comparison);
    } else if (after && about->status == KB_STATUS_FAIL) {
        kb_change change = change_of(about);
        kb_change_break(&change, &about->failure);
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

void kb_matchup_record(const kb_matchup *self, kb_comparison *comparison) {
    for (size_t i = 0; i < self->count; i++) {
        record_duel(&self->duels[i], comparison);
    }
    for (size_t i = 0; i < self->trial.entry_count; i++) {
        if (self->trial.entries[i].result.status != KB_STATUS_SKIP) {
            return;
        }
    }
    /* Its variants get no verdicts, so nothing else would show that the case guards nothing. */
    KB_APPEND(comparison->notes.items, comparison->notes.count,
              kb_format("no variant of either side runs %s", self->trial.id));
}
