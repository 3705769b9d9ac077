/* Makes one "shard", machine and list of libraries out of those of a run's pieces. */
#include <stdlib.h>
#include <string.h>

#include "analysis/accept.h"
#include "analysis/join.h"
#include "analysis/tally.h"
#include "base/json.h"
#include "base/memory.h"
#include "model/coverage.h"

static cJSON *member(const cJSON *object, const char *key) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

static void add_part(cJSON **slots, cJSON *part) {
    cJSON **slot = &slots[kb_json_whole(part, "index", 0)];
    const bool better = !*slot || kb_json_flag(part, "complete") || !kb_json_flag(*slot, "complete");
    cJSON_Delete(better ? *slot : part);
    *slot = better ? part : *slot;
}

static cJSON *part_of(const kb_stored_shard *piece) {
    cJSON *part = kb_must(cJSON_CreateObject());
    kb_json_add_copy(part, "index", kb_json_get(*piece->shard, "index"));
    kb_json_add_copy(part, "label", kb_json_get(piece->machine, "label"));
    kb_json_add_copy(part, "cpu", kb_json_get(piece->machine, "cpu"));
    cJSON_AddBoolToObject(part, "complete", *piece->complete);
    return part;
}

/* Adds "parts", "missing" and "incomplete". Returns how many times a shard was given again. */
static size_t add_parts(cJSON *shard, const kb_stored_shard *pieces, size_t count) {
    const size_t shards = (size_t)kb_json_whole(shard, "count", 0);
    cJSON **slots = kb_alloc(shards + 1, sizeof(cJSON *));
    size_t given = 0;
    for (size_t i = 0; i < count; i++) {
        const bool single = kb_json_get(*pieces[i].shard, "index");
        const cJSON *parts = single ? NULL : kb_json_get(*pieces[i].shard, "parts"), *part = NULL;
        cJSON_ArrayForEach (part, parts) {
            add_part(slots, kb_must(cJSON_Duplicate(part, true)));
            given++;
        }
        if (single) {
            add_part(slots, part_of(&pieces[i]));
            given++;
        }
    }
    cJSON *parts = cJSON_AddArrayToObject(shard, "parts"),
          *missing = cJSON_AddArrayToObject(shard, "missing"),
          *incomplete = cJSON_AddArrayToObject(shard, "incomplete");
    for (size_t i = 1; i <= shards; i++) {
        if (!kb_json_flag(slots[i], "complete")) {
            cJSON_AddItemToArray(slots[i] ? incomplete : missing, cJSON_CreateNumber((double)i));
        }
        cJSON_AddItemToArray(parts, slots[i]);
    }
    free(slots);
    return given - (size_t)cJSON_GetArraySize(parts);
}

static void add_mixed(cJSON *shard, const kb_stored_shard *pieces, size_t count) {
    kb_strings mixed = {0}, earlier = {0};
    for (size_t i = 0; i < count; i++) {
        kb_json_read_strings(*pieces[i].shard, "mixed", &earlier);
        for (kb_aspect aspect = KB_ASPECT_BUILD; aspect < KB_ASPECT_COUNT; aspect++) {
            char *difference = kb_stored_shard_difference(pieces, &pieces[i], aspect);
            if (difference) {
                KB_APPEND(earlier.items, earlier.count, difference);
            }
        }
    }
    for (size_t i = 0; i < earlier.count; i++) {
        kb_strings_add_once(&mixed, earlier.items[i]);
    }
    if (mixed.count) {
        kb_json_add_strings(shard, "mixed", &mixed);
    }
    kb_strings_free(&earlier);
    kb_strings_free(&mixed);
}

/* What ran no case in any piece. A variant's own reason for skipping says more than the lack of a case. */
static cJSON *idle_in_all(const kb_stored_shard *pieces, size_t count) {
    cJSON *idle = kb_must(cJSON_CreateObject());
    const cJSON *candidates = kb_json_get(*pieces->shard, "idle"), *candidate = NULL;
    cJSON_ArrayForEach (candidate, candidates) {
        const cJSON *reason = candidate->string ? candidate : NULL;
        for (size_t i = 1; i < count && reason; i++) {
            const cJSON *own = kb_json_get(kb_json_get(*pieces[i].shard, "idle"), candidate->string);
            reason = own && cJSON_IsString(reason) ? reason : own;
        }
        kb_json_add_copy(idle, candidate->string, reason);
    }
    return idle;
}

static bool same_library(const cJSON *first, const cJSON *second) {
    return strcmp(kb_library_id(first), kb_library_id(second)) == 0 &&
           strcmp(kb_json_string(first, "provider", ""), kb_json_string(second, "provider", "")) == 0;
}

static bool same_entry(const cJSON *first, const cJSON *second) {
    return cJSON_Compare(first, second, true);
}

/* Rows of measured limits are about the same thing if they differ only in their rate. */
static bool same_limit(const cJSON *first, const cJSON *second) {
    static const char *const keys[] = {"isa", "type", "level", "threads"};
    bool same = true;
    for (size_t i = 0; i < KB_COUNT(keys); i++) {
        const cJSON *one = kb_json_get(first, keys[i]), *other = kb_json_get(second, keys[i]);
        same = same && (one == other || same_entry(one, other));
    }
    return same;
}

typedef bool likeness(const cJSON *first, const cJSON *second);

static void add_new_entries(cJSON *list, const cJSON *more, likeness *same) {
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, more) {
        const cJSON *known = list ? list->child : NULL;
        while (known && !same(known, entry)) {
            known = known->next;
        }
        if (!known && cJSON_IsArray(list)) {
            cJSON_AddItemToArray(list, cJSON_Duplicate(entry, true));
        }
    }
}

static void merge_list(cJSON *object, const cJSON *other, const char *key, likeness *same) {
    if (member(object, key)) {
        add_new_entries(member(object, key), member(other, key), same);
    } else if (cJSON_IsObject(object)) {
        kb_json_add_copy(object, key, member(other, key));
    }
}

static bool same_source(const cJSON *first, const cJSON *second) {
    return strcmp(kb_json_string(first, "source", ""), kb_json_string(second, "source", "")) == 0;
}

/* Each shard has its own figures, and a warning from every one would bury the outcome. */
static void merge_noise(cJSON *machine, const cJSON *other) {
    static const char *const more = " Other shards had more or less of it.";
    const cJSON *ours = member(machine, "noise"), *theirs = member(other, "noise"), *entry = NULL;
    cJSON *known = NULL;
    cJSON_ArrayForEach (known, ours) {
        cJSON_ArrayForEach (entry, theirs) {
            const char *message = kb_json_string(known, "message", NULL);
            if (message && !strstr(message, more) && same_source(known, entry) && !same_entry(known, entry)) {
                char *longer = kb_format("%s%s", message, more);
                cJSON_ReplaceItemInObjectCaseSensitive(known, "message", cJSON_CreateString(longer));
                free(longer);
            }
        }
    }
    merge_list(machine, other, "noise", same_source);
}

/* A shard knows only of the libraries and limits that its own cases needed. */
static void merge_setting(const kb_stored_shard *joined, const kb_stored_shard *other) {
    for (size_t i = 0; i < KB_COUNT(joined->libraries); i++) {
        add_new_entries(joined->libraries[i], other->libraries[i], same_library);
    }
    merge_noise(joined->machine, other->machine);
    cJSON *limits = member(joined->machine, "limits");
    if (limits) {
        merge_list(limits, member(other->machine, "limits"), "arithmetic", same_limit);
        merge_list(limits, member(other->machine, "limits"), "bandwidth", same_limit);
    } else {
        merge_list(joined->machine, other->machine, "limits", same_entry);
    }
}

static void rename_machine(cJSON *machine, const cJSON *shard) {
    kb_strings cpus = kb_shard_values(shard, "cpu");
    const char *const keys[] = {"label", "cpu"};
    char *const names[] = {kb_shard_hosts(shard), kb_strings_join(&cpus, " + ")};
    for (size_t i = 0; i < KB_COUNT(keys); i++) {
        if (member(machine, keys[i])) {
            cJSON_ReplaceItemInObjectCaseSensitive(machine, keys[i], cJSON_CreateString(names[i]));
        }
        free(names[i]);
    }
    kb_strings_free(&cpus);
}

/* Only the whole run shows which --accept entries, --lib and --variant arguments were of no use. */
static void judge_whole(const kb_stored_shard *joined, kb_joining *joining) {
    cJSON *idle = cJSON_DetachItemFromObjectCaseSensitive(*joined->shard, "idle");
    cJSON *entries = cJSON_DetachItemFromObjectCaseSensitive(*joined->shard, "accept");
    if (idle->child) {
        free(*joined->usage_error);
        *joined->usage_error = kb_idle_message(idle->child);
        joining->idle = joining->idle ? joining->idle : kb_copy(*joined->usage_error);
    }
    if (entries && joined->comparison) {
        char *text = kb_json_line(entries);
        kb_accept_list accepted = {0};
        kb_error ignored;
        kb_accept_parse(text, strlen(text), &accepted, &ignored);
        kb_accept_apply(&accepted, joined->comparison);
        kb_accept_free(&accepted);
        free(text);
    }
    cJSON_Delete(entries);
    cJSON_Delete(idle);
}

static void add_notes(const kb_stored_shard *joined, size_t repeats, kb_strings *notes) {
    const char *label = kb_json_string(joined->machine, "label", "an unnamed machine"),
               *cpu = kb_json_string(joined->machine, "cpu", "unknown CPU");
    if (repeats) {
        KB_APPEND(
            notes->items, notes->count,
            kb_format("%zu shard%s given again; each case counts once, as its failure if it has one, and "
                      "otherwise as given last",
                      repeats, repeats == 1 ? " was" : "s were"));
    }
    char *why = kb_why_incomplete((kb_coverage){
        .shard = *joined->shard, .complete = *joined->complete, .stop_reason = *joined->stop_reason});
    if (why) {
        KB_APPEND(notes->items, notes->count,
                  kb_format("the run on %s (%s) is incomplete: %s", label, cpu, why));
        free(why);
    }
    char *warning = kb_shard_warning(*joined->shard);
    if (warning) {
        KB_APPEND(notes->items, notes->count, warning);
    }
}

/* The first that there is, unless every shard that stopped has since been run to its end. */
static void merge_stop_reason(const kb_stored_shard *pieces, size_t count, const cJSON *shard) {
    char *reason = NULL;
    for (size_t i = 0; i < count && !reason && cJSON_GetArraySize(kb_json_get(shard, "incomplete")); i++) {
        reason = kb_copy(*pieces[i].stop_reason);
    }
    free(*pieces->stop_reason);
    *pieces->stop_reason = reason;
}

/* A shard's own is about input files. It holds until a second try has replaced the errors that they caused.
 */
static void merge_usage_error(const kb_stored_shard *pieces, size_t count) {
    const bool erred = pieces->report ? kb_tally_report(pieces->report).statuses[KB_STATUS_ERROR] > 0
                                      : pieces->comparison->errors.count > 0;
    char *message = NULL;
    for (size_t i = 0; i < count && erred && !message; i++) {
        message = kb_copy(*pieces[i].usage_error);
    }
    free(*pieces->usage_error);
    *pieces->usage_error = message;
}

void kb_merge_shards(const kb_stored_shard *pieces, size_t count, kb_joining *joining) {
    static const char *const kept[] = {"count", "cases", "fingerprint", "accept"};
    cJSON *shard = kb_must(cJSON_CreateObject());
    for (size_t i = 0; i < KB_COUNT(kept); i++) {
        kb_json_add_copy(shard, kept[i], kb_json_get(*pieces->shard, kept[i]));
    }
    const size_t repeats = add_parts(shard, pieces, count);
    add_mixed(shard, pieces, count);
    cJSON_AddItemToObject(shard, "idle", idle_in_all(pieces, count));
    kb_merge_cases(pieces, count);
    for (size_t i = 1; i < count; i++) {
        merge_setting(pieces, &pieces[i]);
    }
    rename_machine(pieces->machine, shard);
    cJSON_Delete(*pieces->shard);
    *pieces->shard = shard;
    *pieces->complete = !kb_shard_is_partial(shard);
    merge_stop_reason(pieces, count, shard);
    merge_usage_error(pieces, count);
    if (*pieces->complete) {
        judge_whole(pieces, joining);
    }
    add_notes(pieces, repeats, &joining->notes);
}
