/* Makes one document out of a run's shards: its cases, its coverage, its machine and its libraries. */
#include "analysis/join.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/accept.h"
#include "analysis/tally.h"
#include "base/groups.h"
#include "base/json.h"
#include "base/memory.h"
#include "model/coverage.h"

/* A result or a verdict. */
typedef struct finding {
    size_t case_index, shard, position;
    bool failed, erred;
} finding;

typedef struct findings {
    finding *items;
    size_t count;
} findings;

static int order_of(size_t a, size_t b) {
    return (a > b) - (a < b);
}

static int by_case(const void *left, const void *right) {
    const finding *a = left, *b = right;
    if (a->case_index != b->case_index) {
        return order_of(a->case_index, b->case_index);
    }
    return a->shard != b->shard ? order_of(a->shard, b->shard) : order_of(a->position, b->position);
}

static void add_findings(findings *all, const kb_stored_shard *shard, size_t index) {
    const bool strict = kb_json_flag(shard->options, "strict");
    for (size_t i = 0; shard->report && i < shard->report->result_count; i++) {
        const kb_result *result = &shard->report->results[i];
        KB_APPEND(all->items, all->count,
                  (finding){result->case_index, index, i, kb_result_exit(result, strict) == KB_EXIT_FAILED,
                            result->status == KB_STATUS_ERROR});
    }
    for (size_t i = 0; shard->comparison && i < shard->comparison->change_count; i++) {
        const kb_change *change = &shard->comparison->changes[i];
        KB_APPEND(all->items, all->count,
                  (finding){change->case_index, index, i, kb_change_fails(change, false),
                            kb_change_exit(change, shard->comparison) == KB_EXIT_MACHINE});
    }
}

/* Of the shards that have the case at `start`, the one to believe. A second try never hides a failure, but
 * it replaces an error or a shard that was stopped. Among equals, the last wins. */
static size_t best_shard(const findings *all, size_t start, const kb_stored_shard *shards) {
    const size_t case_index = all->items[start].case_index;
    size_t best = 0;
    int best_rank = -1;
    for (size_t i = start; i < all->count && all->items[i].case_index == case_index;) {
        const size_t shard = all->items[i].shard;
        bool failed = false, erred = false;
        for (; i < all->count && all->items[i].case_index == case_index && all->items[i].shard == shard;
             i++) {
            failed |= all->items[i].failed;
            erred |= all->items[i].erred;
        }
        const int rank = 4 * failed + 2 * !erred + *shards[shard].complete;
        if (rank >= best_rank) {
            best = shard;
            best_rank = rank;
        }
    }
    return best;
}

static findings choose(const kb_stored_shard *shards, size_t count) {
    findings all = {0}, chosen = {0};
    for (size_t i = 0; i < count; i++) {
        add_findings(&all, &shards[i], i);
    }
    if (all.count) {
        qsort(all.items, all.count, sizeof *all.items, by_case);
    }
    for (size_t i = 0, best = 0; i < all.count; i++) {
        if (i == 0 || all.items[i].case_index != all.items[i - 1].case_index) {
            best = best_shard(&all, i, shards);
        }
        if (all.items[i].shard == best) {
            KB_APPEND(chosen.items, chosen.count, all.items[i]);
        }
    }
    free(all.items);
    return chosen;
}

static void merge_results(const kb_stored_shard *shards, const findings *chosen) {
    kb_report *joined = shards->report, replaced = {0};
    kb_result *results = NULL;
    size_t count = 0;
    for (size_t i = 0; i < chosen->count; i++) {
        kb_result *result = &shards[chosen->items[i].shard].report->results[chosen->items[i].position];
        KB_APPEND(results, count, *result);
        *result = kb_result_empty();
    }
    replaced.results = joined->results;
    replaced.result_count = joined->result_count;
    kb_report_free(&replaced);
    joined->results = results;
    joined->result_count = count;
}

static void merge_changes(const kb_stored_shard *shards, const findings *chosen) {
    kb_comparison *joined = shards->comparison, replaced = {0};
    kb_change *changes = NULL;
    size_t count = 0;
    for (size_t i = 0; i < chosen->count; i++) {
        kb_change *change = &shards[chosen->items[i].shard].comparison->changes[chosen->items[i].position];
        KB_APPEND(changes, count, *change);
        *change = (kb_change){0};
    }
    replaced.changes = joined->changes;
    replaced.change_count = joined->change_count;
    kb_comparison_free(&replaced);
    joined->changes = changes;
    joined->change_count = count;
}

/* `member` is the offset of a list in a comparison. Every shard makes the remarks that are about the sides.
 */
static void merge_remarks(const kb_stored_shard *shards, size_t count, size_t member) {
    kb_strings *joined = (kb_strings *)((char *)shards->comparison + member);
    kb_groups known = {0};
    for (size_t i = 0; i < count; i++) {
        const kb_strings *own = (kb_strings *)((char *)shards[i].comparison + member);
        for (size_t line = 0; line < own->count; line++) {
            if (i > 0 && !kb_groups_find(&known, KB_KEY(own->items[line]))) {
                kb_strings_add(joined, own->items[line]);
            }
            kb_groups_add(&known, KB_KEY(own->items[line]), own);
        }
    }
    kb_groups_free(&known);
}

/* Puts the results or verdicts in case order, each case once. */
static void merge_cases(const kb_stored_shard *shards, size_t count) {
    findings chosen = choose(shards, count);
    if (shards->report) {
        merge_results(shards, &chosen);
    } else {
        merge_changes(shards, &chosen);
        merge_remarks(shards, count, offsetof(kb_comparison, errors));
        merge_remarks(shards, count, offsetof(kb_comparison, warnings));
        merge_remarks(shards, count, offsetof(kb_comparison, notes));
    }
    free(chosen.items);
}

static cJSON *member(const cJSON *object, const char *key) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

static void add_part(cJSON **slots, cJSON *part) {
    cJSON **slot = &slots[kb_json_whole(part, "index", 0)];
    const bool better = !*slot || kb_json_flag(part, "complete") || !kb_json_flag(*slot, "complete");
    cJSON_Delete(better ? *slot : part);
    *slot = better ? part : *slot;
}

static cJSON *part_of(const kb_stored_shard *shard) {
    cJSON *part = kb_must(cJSON_CreateObject());
    kb_json_add_copy(part, "index", kb_json_get(*shard->coverage, "index"));
    kb_json_add_copy(part, "label", kb_json_get(shard->machine, "label"));
    kb_json_add_copy(part, "cpu", kb_json_get(shard->machine, "cpu"));
    cJSON_AddBoolToObject(part, "complete", *shard->complete);
    return part;
}

/* Adds "parts", "missing" and "incomplete". Returns how many times a shard was given again. */
static size_t add_parts(cJSON *coverage, const kb_stored_shard *shards, size_t count) {
    const size_t total = (size_t)kb_json_whole(coverage, "count", 0);
    cJSON **slots = kb_alloc(total + 1, sizeof(cJSON *));
    size_t given = 0;
    for (size_t i = 0; i < count; i++) {
        const bool single = kb_json_get(*shards[i].coverage, "index");
        const cJSON *parts = single ? NULL : kb_json_get(*shards[i].coverage, "parts"), *part = NULL;
        cJSON_ArrayForEach (part, parts) {
            add_part(slots, kb_must(cJSON_Duplicate(part, true)));
            given++;
        }
        if (single) {
            add_part(slots, part_of(&shards[i]));
            given++;
        }
    }
    cJSON *parts = cJSON_AddArrayToObject(coverage, "parts"),
          *missing = cJSON_AddArrayToObject(coverage, "missing"),
          *incomplete = cJSON_AddArrayToObject(coverage, "incomplete");
    for (size_t i = 1; i <= total; i++) {
        if (!kb_json_flag(slots[i], "complete")) {
            cJSON_AddItemToArray(slots[i] ? incomplete : missing, cJSON_CreateNumber((double)i));
        }
        cJSON_AddItemToArray(parts, slots[i]);
    }
    free(slots);
    return given - (size_t)cJSON_GetArraySize(parts);
}

static void add_mixed(cJSON *coverage, const kb_stored_shard *shards, size_t count) {
    kb_strings mixed = {0}, earlier = {0};
    for (size_t i = 0; i < count; i++) {
        kb_json_read_strings(*shards[i].coverage, "mixed", &earlier);
        for (kb_aspect aspect = KB_ASPECT_BUILD; aspect < KB_ASPECT_COUNT; aspect++) {
            char *difference = kb_shard_difference(shards, &shards[i], aspect);
            if (difference) {
                KB_APPEND(earlier.items, earlier.count, difference);
            }
        }
    }
    for (size_t i = 0; i < earlier.count; i++) {
        kb_strings_add_once(&mixed, earlier.items[i]);
    }
    if (mixed.count) {
        kb_json_add_strings(coverage, "mixed", &mixed);
    }
    kb_strings_free(&earlier);
    kb_strings_free(&mixed);
}

/* What ran no case in any shard. A variant's own reason for skipping says more than the lack of a case. */
static cJSON *idle_in_all(const kb_stored_shard *shards, size_t count) {
    cJSON *idle = kb_must(cJSON_CreateObject());
    const cJSON *candidates = kb_json_get(*shards->coverage, "idle"), *candidate = NULL;
    cJSON_ArrayForEach (candidate, candidates) {
        const cJSON *reason = candidate->string ? candidate : NULL;
        for (size_t i = 1; i < count && reason; i++) {
            const cJSON *own = kb_json_get(kb_json_get(*shards[i].coverage, "idle"), candidate->string);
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

static void rename_machine(cJSON *machine, const cJSON *coverage) {
    kb_strings cpus = kb_shard_values(coverage, "cpu");
    const char *const keys[] = {"label", "cpu"};
    char *const names[] = {kb_shard_hosts(coverage), kb_strings_join(&cpus, " + ")};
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
    cJSON *idle = cJSON_DetachItemFromObjectCaseSensitive(*joined->coverage, "idle");
    cJSON *entries = cJSON_DetachItemFromObjectCaseSensitive(*joined->coverage, "accept");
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
        .shard = *joined->coverage, .complete = *joined->complete, .stop_reason = *joined->stop_reason});
    if (why) {
        KB_APPEND(notes->items, notes->count,
                  kb_format("the run on %s (%s) is incomplete: %s", label, cpu, why));
        free(why);
    }
    char *warning = kb_shard_warning(*joined->coverage);
    if (warning) {
        KB_APPEND(notes->items, notes->count, warning);
    }
}

/* The first that there is, unless every shard that stopped has since been run to its end. */
static void merge_stop_reason(const kb_stored_shard *shards, size_t count, const cJSON *coverage) {
    char *reason = NULL;
    for (size_t i = 0; i < count && !reason && cJSON_GetArraySize(kb_json_get(coverage, "incomplete")); i++) {
        reason = kb_copy(*shards[i].stop_reason);
    }
    free(*shards->stop_reason);
    *shards->stop_reason = reason;
}

/* A shard's own is about input files. It holds until a second try has replaced the errors that they caused.
 */
static void merge_usage_error(const kb_stored_shard *shards, size_t count) {
    const bool erred = shards->report ? kb_tally_report(shards->report).statuses[KB_STATUS_ERROR] > 0
                                      : shards->comparison->errors.count > 0;
    char *message = NULL;
    for (size_t i = 0; i < count && erred && !message; i++) {
        message = kb_copy(*shards[i].usage_error);
    }
    free(*shards->usage_error);
    *shards->usage_error = message;
}

void kb_merge_shards(const kb_stored_shard *shards, size_t count, kb_joining *joining) {
    static const char *const kept[] = {"count", "cases", "fingerprint", "accept"};
    cJSON *coverage = kb_must(cJSON_CreateObject());
    for (size_t i = 0; i < KB_COUNT(kept); i++) {
        kb_json_add_copy(coverage, kept[i], kb_json_get(*shards->coverage, kept[i]));
    }
    const size_t repeats = add_parts(coverage, shards, count);
    add_mixed(coverage, shards, count);
    cJSON_AddItemToObject(coverage, "idle", idle_in_all(shards, count));
    merge_cases(shards, count);
    for (size_t i = 1; i < count; i++) {
        merge_setting(shards, &shards[i]);
    }
    rename_machine(shards->machine, coverage);
    cJSON_Delete(*shards->coverage);
    *shards->coverage = coverage;
    *shards->complete = !kb_shard_is_partial(coverage);
    merge_stop_reason(shards, count, coverage);
    merge_usage_error(shards, count);
    if (*shards->complete) {
        judge_whole(shards, joining);
    }
    add_notes(shards, repeats, &joining->notes);
}
