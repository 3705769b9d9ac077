#include "analysis/accept.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "model/coverage.h"

static void free_entry(kb_accept_entry *entry) {
    free(entry->case_glob);
    free(entry->variant_glob);
    free(entry->reason);
}

void kb_accept_free(kb_accept_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        free_entry(&list->items[i]);
    }
    free(list->items);
    *list = (kb_accept_list){0};
}

cJSON *kb_accept_json(const kb_accept_list *list) {
    cJSON *entries = kb_must(cJSON_CreateArray());
    for (size_t i = 0; i < list->count; i++) {
        const kb_accept_entry *entry = &list->items[i];
        cJSON *json = kb_must(cJSON_CreateObject());
        cJSON_AddItemToArray(entries, json);
        kb_json_add_text(json, "case", entry->case_glob);
        kb_json_add_text(json, "variant", entry->variant_glob);
        kb_json_add_text(json, "phase", entry->of_prepare ? "prepare" : NULL);
        if (!isnan(entry->max_ratio)) {
            cJSON_AddNumberToObject(json, "max_ratio", entry->max_ratio);
        }
        cJSON_AddBoolToObject(json, "missing", entry->missing);
        kb_json_add_text(json, "reason", entry->reason);
    }
    return entries;
}

/* The reason is left out, so that rewording an old entry doesn't bring it back to life. */
static bool allow_the_same(const kb_accept_entry *first, const kb_accept_entry *second) {
    bool same_ratio =
        first->max_ratio == second->max_ratio || (isnan(first->max_ratio) && isnan(second->max_ratio));
    return same_ratio && first->missing == second->missing && first->of_prepare == second->of_prepare &&
           strcmp(first->case_glob, second->case_glob) == 0 &&
           strcmp(first->variant_glob, second->variant_glob) == 0;
}

void kb_accept_subtract(kb_accept_list *list, const kb_accept_list *spent) {
    for (size_t i = 0; i < spent->count; i++) {
        size_t at = 0;
        while (at < list->count && !allow_the_same(&list->items[at], &spent->items[i])) {
            at++;
        }
        if (at < list->count) {
            free_entry(&list->items[at]);
            memmove(&list->items[at], &list->items[at + 1], (--list->count - at) * sizeof *list->items);
        }
    }
}

/* Equal text matches too, so that a name with brackets can be pasted as it is. */
static bool matches(const char *glob, const char *text) {
    return text && (strcmp(glob, text) == 0 || fnmatch(glob, text, 0) == 0);
}

/* A report may have shortened the id. The key stands for it in any folder, and so does the whole id. */
static bool names_case(const char *glob, const kb_change *change) {
    const char *key = change->case_key.text;
    char *shown = kb_id_shortened(change->case_id);
    const bool named = matches(glob, change->case_id) || matches(glob, shown) ||
                       matches(glob, change->name) || strcmp(glob, key) == 0 ||
                       strcmp(kb_id_key_of(glob).text, key) == 0;
    free(shown);
    return named;
}

static bool names(const kb_accept_entry *entry, const kb_change *change) {
    return names_case(entry->case_glob, change) && matches(entry->variant_glob, change->variant) &&
           entry->of_prepare == change->of_prepare;
}

static bool may_be_slower(const kb_change *change) {
    return change->verdict == KB_VERDICT_SLOWER || change->verdict == KB_VERDICT_UNSURE;
}

static bool allows(const kb_accept_entry *entry, const kb_change *change) {
    if (change->verdict == KB_VERDICT_UNSURE) {
        /* Otherwise an entry would wave through a measurement too noisy to show anything. */
        return change->ratio.high <= entry->max_ratio;
    }
    return change->verdict == KB_VERDICT_SLOWER ? change->ratio.middle <= entry->max_ratio
                                                : change->verdict == KB_VERDICT_MISSING && entry->missing;
}

static void apply_entry(const kb_accept_entry *entry, kb_comparison *comparison) {
    size_t named = 0, allowed = 0, exceeded = 0;
    for (size_t i = 0; i < comparison->change_count; i++) {
        kb_change *change = &comparison->changes[i];
        if (!names(entry, change)) {
            continue;
        }
        named++;
        if (allows(entry, change)) {
            allowed++;
            change->accepted = change->accepted ? change->accepted : kb_copy(entry->reason);
        } else if (!comparison->strict && change->verdict == KB_VERDICT_UNSURE &&
                   change->ratio.middle <= entry->max_ratio &&
                   change->ratio.middle > 1 + comparison->threshold_percent / 100) {
            /* The estimate would pass as `slower`, so this is left as an ordinary `unsure`. */
            allowed++;
            change->max_ratio = fmax(change->max_ratio, entry->max_ratio);
        } else {
            exceeded += may_be_slower(change) && !isnan(entry->max_ratio);
        }
    }
    if (allowed == 0 && !kb_shard_is_partial(comparison->shard)) {
        const char *outcome = exceeded ? "has too low a max_ratio" : "allowed nothing";
        KB_APPEND(comparison->notes.items, comparison->notes.count,
                  kb_format("the --accept entry for case \"%s\" and variant \"%s\"%s %s", entry->case_glob,
                            entry->variant_glob, entry->of_prepare ? " (prepare)" : "",
                            named ? outcome : "matched nothing"));
    }
}

void kb_accept_apply(const kb_accept_list *list, kb_comparison *comparison) {
    for (size_t i = 0; i < list->count; i++) {
        apply_entry(&list->items[i], comparison);
    }
}

static void put_glob(kb_json_writer *json, const char *key, const char *literal) {
    kb_text glob;
    FILE *out = kb_text_open(&glob);
    for (; *literal; literal++) {
        fprintf(out, "%s%c", strchr("*?[\\", *literal) ? "\\" : "", *literal);
    }
    kb_put_text(json, key, kb_text_close(&glob));
    free(glob.data);
}

char *kb_accept_suggestion(const kb_change *change, const kb_comparison *comparison) {
    const kb_exit exit = kb_change_exit(change, comparison);
    const bool missing = change->verdict == KB_VERDICT_MISSING;
    /* The top of the interval, if it has one, so that the next run's estimate falls under it too. */
    const double most =
        exit == KB_EXIT_MACHINE && !isfinite(change->ratio.high) ? change->ratio.middle : change->ratio.high;
    if (exit == KB_EXIT_OK || !(missing || (may_be_slower(change) && isfinite(most)))) {
        return NULL;
    }
    kb_text line;
    kb_json_writer json = {.out = kb_text_open(&line)};
    kb_put_open(&json, NULL, '{');
    const bool shortened = kb_id_is_shortened(change->case_id, &change->case_key);
    put_glob(&json, "case", shortened ? change->case_key.text : change->case_id);
    put_glob(&json, "variant", change->variant);
    kb_put_text(&json, "phase", kb_change_phase(change));
    if (missing) {
        kb_put_flag(&json, "missing", true);
    } else {
        kb_put_number(&json, "max_ratio", fmax(1, floor(most * 100 + 1) / 100));
    }
    kb_put_text(&json, "reason", "say why this is intended");
    kb_put_close(&json, '}');
    return kb_text_close(&line);
}

void kb_accept_suggestions(const kb_comparison *comparison, kb_strings *lines) {
    kb_strings entries = {0};
    const kb_change **order = kb_changes_ordered(comparison);
    for (size_t i = 0; i < comparison->change_count; i++) {
        char *entry = kb_accept_suggestion(order[i], comparison);
        if (entry) {
            KB_APPEND(entries.items, entries.count, entry);
        }
    }
    free(order);
    if (entries.count) {
        kb_strings_add(lines, "[");
        for (size_t i = 0; i < entries.count; i++) {
            KB_APPEND(lines->items, lines->count,
                      kb_format("  %s%s", entries.items[i], i + 1 < entries.count ? "," : ""));
        }
        kb_strings_add(lines, "]");
    }
    kb_strings_free(&entries);
}
