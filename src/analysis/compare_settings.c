#include <stdlib.h>
#include <string.h>

#include "analysis/compare.h"
#include "analysis/redact.h"
#include "analysis/stored_shard.h"
#include "analysis/tally.h"
#include "base/json.h"
#include "base/memory.h"
#include "model/coverage.h"

static cJSON *describe(kb_compared_side side) {
    cJSON *json = kb_must(cJSON_CreateObject());
    kb_json_add_text(json, "path", side.path);
    kb_json_add_copy(json, "machine", side.report->machine);
    kb_json_add_copy(json, "build", side.report->build);
    kb_json_add_copy(json, "options", side.report->options);
    kb_json_add_copy(json, "libraries", side.report->libraries);
    return json;
}

static void say_if_different(kb_strings *list, const char *what, const char *key, const cJSON *old_item,
                             const cJSON *new_item) {
    char *before = old_item ? kb_json_line(old_item) : kb_copy("not set");
    char *after = new_item ? kb_json_line(new_item) : kb_copy("not set");
    if (strcmp(before, after) != 0) {
        KB_APPEND(list->items, list->count,
                  kb_format("the %s differ: %s was %s and is now %s", what, key, before, after));
    }
    free(before);
    free(after);
}

/* These change what a time or a pass means, so a difference in them is a warning. */
static bool changes_meaning(const char *option) {
    return strcmp(option, "worker") == 0 || strcmp(option, "slice") == 0 ||
           strcmp(option, "skip_checks") == 0;
}

static void compare_members(kb_comparison *comparison, const char *what, const cJSON *old_object,
                            const cJSON *new_object) {
    kb_groups keys = {0};
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, old_object) {
        kb_groups_add(&keys, KB_KEY(item->string), item);
    }
    cJSON_ArrayForEach (item, new_object) {
        kb_groups_add(&keys, KB_KEY(item->string), item);
    }
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i]->key.parts[0];
        if (!kb_given_alike(old_object, new_object, key)) {
            say_if_different(changes_meaning(key) ? &comparison->warnings : &comparison->notes, what, key,
                             kb_json_get(old_object, key), kb_json_get(new_object, key));
        }
    }
    kb_groups_free(&keys);
}

static void add_unmatched(kb_groups *paths, const cJSON *libraries, const cJSON *others) {
    kb_groups known = {0};
    const cJSON *library = NULL;
    cJSON_ArrayForEach (library, others) {
        kb_groups_add(&known, KB_KEY(kb_library_id(library)), library);
    }
    cJSON_ArrayForEach (library, libraries) {
        if (!kb_groups_find(&known, KB_KEY(kb_library_id(library)))) {
            kb_groups_add(paths, KB_KEY(kb_json_string(library, "path", "unnamed")), library);
        }
    }
    kb_groups_free(&known);
}

static void compare_libraries(kb_comparison *comparison, const cJSON *old_list, const cJSON *new_list) {
    kb_groups paths = {0};
    add_unmatched(&paths, old_list, new_list);
    add_unmatched(&paths, new_list, old_list);
    kb_text note;
    FILE *out = kb_text_open(&note);
    for (size_t i = 0; i < paths.count; i++) {
        fprintf(out, "%s%s", i ? ", " : "the loaded code differs: ", paths.items[i]->key.parts[0]);
    }
    if (*kb_text_close(&note)) {
        kb_strings_add(&comparison->notes, note.data);
    }
    free(note.data);
    kb_groups_free(&paths);
}

static bool compare_machines(const cJSON *old_machine, const cJSON *new_machine, bool any_cpu,
                             kb_comparison *comparison, kb_error *error) {
    const char *old_cpu = kb_json_string(old_machine, "cpu", "unknown"),
               *new_cpu = kb_json_string(new_machine, "cpu", "unknown");
    if (strcmp(old_cpu, new_cpu) != 0 && !any_cpu) {
        return KB_FAIL(
            error, KB_EXIT_USAGE,
            "the reports come from different CPUs (%s; %s), so their times say little about the code; "
            "pass --allow-different-cpu to compare them anyway",
            old_cpu, new_cpu);
    }
    for (const char *const *key = kb_machine_traits; *key; key++) {
        say_if_different(any_cpu ? &comparison->notes : &comparison->warnings, "machines", *key,
                         kb_json_get(old_machine, *key), kb_json_get(new_machine, *key));
    }
    say_if_different(any_cpu ? &comparison->notes : &comparison->warnings, "machines", "devices",
                     kb_json_get(old_machine, "devices"), kb_json_get(new_machine, "devices"));
    return true;
}

static void warn_of_report(kb_compared_side side, bool is_new, kb_comparison *comparison) {
    kb_strings *warnings = &comparison->warnings;
    char *why = kb_why_incomplete(kb_report_coverage(side.report));
    if (why) {
        KB_APPEND(warnings->items, warnings->count, kb_format("%s is incomplete: %s", side.path, why));
        free(why);
        comparison->complete = false;
    }
    char *mixed = kb_shard_warning(side.report->shard);
    if (mixed) {
        KB_APPEND(warnings->items, warnings->count, kb_format("%s: %s", side.path, mixed));
        free(mixed);
    }
    size_t warned = kb_tally_report(side.report).warned;
    if (is_new && warned) {
        KB_APPEND(
            warnings->items, warnings->count,
            kb_format("%s has %zu result%s with warnings", side.path, warned, kb_plural((double)warned)));
    }
}

static bool is_the_same_shard(const cJSON *first, const cJSON *second) {
    static const char *const keys[] = {"index", "count", "fingerprint"};
    bool same = true;
    for (size_t i = 0; i < KB_COUNT(keys); i++) {
        same = same && cJSON_Compare(kb_json_get(first, keys[i]), kb_json_get(second, keys[i]), true);
    }
    return same;
}

/* Shard against shard is how a gate is spread over machines. Anything else leaves cases out by mistake. */
static void warn_of_shard(kb_compared_side side, const kb_report *other, kb_comparison *comparison) {
    const cJSON *shard = side.report->shard;
    kb_strings *list = is_the_same_shard(shard, other->shard) ? &comparison->notes : &comparison->warnings;
    if (kb_json_get(shard, "index")) {
        KB_APPEND(list->items, list->count,
                  kb_format("%s is only shard %.0f of %.0f; kbench report joins it to the others", side.path,
                            kb_json_number(shard, "index", 0), kb_json_number(shard, "count", 0)));
    }
}

bool kb_compare_settings(kb_compared_side old_side, kb_compared_side new_side, bool any_cpu,
                         kb_comparison *comparison, kb_error *error) {
    const kb_report *before = old_side.report, *after = new_side.report;
    if (!compare_machines(before->machine, after->machine, any_cpu, comparison, error)) {
        return false;
    }
    compare_members(comparison, "builds", before->build, after->build);
    compare_members(comparison, "options", before->options, after->options);
    compare_libraries(comparison, before->libraries, after->libraries);
    warn_of_report(old_side, false, comparison);
    warn_of_report(new_side, true, comparison);
    warn_of_shard(old_side, after, comparison);
    warn_of_shard(new_side, before, comparison);
    comparison->old_side = describe(old_side);
    comparison->new_side = describe(new_side);
    return true;
}
