/* Decides which documents are shards of one run. */
#include "analysis/join.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/redact.h"
#include "base/groups.h"
#include "base/json.h"
#include "base/memory.h"
#include "model/coverage.h"

static kb_stored_shard shard_of_report(kb_report *report) {
    return (kb_stored_shard){.report = report,
                             .complete = &report->complete,
                             .stop_reason = &report->stop_reason,
                             .usage_error = &report->usage_error,
                             .coverage = &report->shard,
                             .machine = report->machine,
                             .build = report->build,
                             .options = report->options,
                             .libraries = {report->libraries}};
}

static kb_stored_shard shard_of_comparison(kb_comparison *comparison) {
    return (kb_stored_shard){
        .comparison = comparison,
        .complete = &comparison->complete,
        .stop_reason = &comparison->stop_reason,
        .usage_error = &comparison->usage_error,
        .coverage = &comparison->shard,
        .machine = comparison->machine,
        .build = comparison->build,
        .options = comparison->options,
        .libraries = {cJSON_GetObjectItemCaseSensitive(comparison->old_side, "libraries"),
                      cJSON_GetObjectItemCaseSensitive(comparison->new_side, "libraries")}};
}

/* Each of these sets `*found` only while it is NULL. */
static void compare_items(char **found, const char *what, const cJSON *first, const cJSON *second) {
    char *one = first ? kb_json_line(first) : kb_copy("not set");
    char *other = second ? kb_json_line(second) : kb_copy("not set");
    if (!*found && strcmp(one, other) != 0) {
        *found = kb_format("%s is %s in one and %s in another", what, one, other);
    }
    free(one);
    free(other);
}

static void compare_key(char **found, const char *key, const cJSON *first, const cJSON *second) {
    char *quoted = kb_format("\"%s\"", key);
    compare_items(found, quoted, kb_json_get(first, key), kb_json_get(second, key));
    free(quoted);
}

/* A shard that ran out of time or memory may be run again with more, and each may have a device of its own.
 */
static bool may_differ(const char *option) {
    return strcmp(option, "time") == 0 || strcmp(option, "timeout") == 0 ||
           strcmp(option, "max_memory") == 0 || strcmp(option, "device") == 0;
}

static void compare_objects(char **found, const cJSON *first, const cJSON *second) {
    for (int side = 0; side < 2; side++) {
        const cJSON *object = side ? second : first, *item = NULL;
        cJSON_ArrayForEach (item, object) {
            if (item->string && !may_differ(item->string) && !kb_given_alike(first, second, item->string)) {
                compare_key(found, item->string, first, second);
            }
        }
    }
}

static void compare_runs(char **found, const kb_stored_shard *first, const kb_stored_shard *second) {
    const cJSON *one = *first->coverage, *other = *second->coverage;
    if (!first->report != !second->report) {
        *found = kb_copy("one is a report and another a comparison");
        return;
    }
    compare_items(found, "the number of shards", kb_json_get(one, "count"), kb_json_get(other, "count"));
    compare_objects(found, first->options, second->options);
    if (!*found &&
        strcmp(kb_json_string(one, "fingerprint", ""), kb_json_string(other, "fingerprint", "")) != 0) {
        *found = kb_copy("they are of different specs");
    }
    compare_key(found, "accept", one, other);
    if (!*found && first->comparison && second->comparison &&
        first->comparison->threshold_percent != second->comparison->threshold_percent) {
        *found = kb_copy("their thresholds differ");
    }
}

static const char *file_name(const cJSON *library) {
    const char *path = kb_json_string(library, "path", ""), *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Nodes may keep a file in different folders, and a shard loads only the libraries that its cases need. */
static bool has_another_version(const cJSON *libraries, const cJSON *wanted) {
    bool namesake = false;
    const cJSON *library = NULL;
    cJSON_ArrayForEach (library, libraries) {
        if (strcmp(kb_library_id(library), kb_library_id(wanted)) == 0) {
            return false;
        }
        namesake |= strcmp(file_name(library), file_name(wanted)) == 0;
    }
    return namesake;
}

static void compare_builds(char **found, const kb_stored_shard *first, const kb_stored_shard *second) {
    compare_objects(found, first->build, second->build);
    if (first->comparison && second->comparison) {
        compare_key(found, "build", first->comparison->old_side, second->comparison->old_side);
        compare_key(found, "build", first->comparison->new_side, second->comparison->new_side);
    }
    for (size_t i = 0; i < KB_COUNT(first->libraries); i++) {
        const cJSON *library = NULL;
        cJSON_ArrayForEach (library, first->libraries[i]) {
            if (!*found && has_another_version(second->libraries[i], library)) {
                *found = kb_format("they loaded different builds of %s", file_name(library));
            }
        }
    }
}

static void compare_machines(char **found, const cJSON *first, const cJSON *second) {
    for (const char *const *key = kb_machine_traits; *key; key++) {
        compare_key(found, *key, first, second);
    }
    const cJSON *ours = kb_json_get(first, "devices"), *theirs = kb_json_get(second, "devices");
    const cJSON *one = NULL, *other = NULL;
    cJSON_ArrayForEach (one, ours) {
        cJSON_ArrayForEach (other, theirs) {
            if (strcmp(kb_json_string(one, "variant", ""), kb_json_string(other, "variant", "")) == 0) {
                compare_items(found, "the device", kb_json_get(one, "name"), kb_json_get(other, "name"));
            }
        }
    }
}

char *kb_shard_difference(const kb_stored_shard *first, const kb_stored_shard *second, kb_aspect aspect) {
    char *found = NULL;
    if (aspect == KB_ASPECT_RUN) {
        compare_runs(&found, first, second);
    } else if (aspect == KB_ASPECT_BUILD) {
        compare_builds(&found, first, second);
    } else {
        compare_machines(&found, first->machine, second->machine);
    }
    return found;
}

typedef struct shard_set {
    kb_stored_shard *shards;
    size_t count;
    bool sharded; /* otherwise it is one whole document */
} shard_set;

typedef struct shard_sets {
    shard_set *items;
    size_t count;
} shard_sets;

/* The first difference that keeps two shards apart, with the option that would override it; or NULL. */
static char *obstacle(const kb_stored_shard *first, const kb_stored_shard *second,
                      const kb_joining *joining) {
    static const char *const hints[KB_ASPECT_COUNT] = {"", "; --allow-different-build joins them anyway",
                                                       "; --allow-different-cpu joins them anyway"};
    /* Another architecture means another build too, but the CPU is the better reason. */
    static const kb_aspect order[] = {KB_ASPECT_RUN, KB_ASPECT_MACHINE, KB_ASPECT_BUILD};
    for (size_t i = 0; i < KB_COUNT(order); i++) {
        char *difference = joining->allowed[order[i]] ? NULL : kb_shard_difference(first, second, order[i]);
        if (difference) {
            char *text = kb_format("%s%s", difference, hints[order[i]]);
            free(difference);
            return text;
        }
    }
    return NULL;
}

static bool belongs(const shard_set *set, const kb_stored_shard *shard, const kb_joining *joining) {
    char *why_not = set->sharded ? obstacle(set->shards, shard, joining) : NULL;
    const bool fits = set->sharded && !why_not;
    free(why_not);
    return fits;
}

static void add_shard(shard_sets *sets, kb_stored_shard shard, const kb_joining *joining) {
    const bool sharded = kb_shard_is_partial(*shard.coverage);
    size_t at = sharded ? 0 : sets->count;
    while (at < sets->count && !belongs(&sets->items[at], &shard, joining)) {
        at++;
    }
    if (at == sets->count) {
        KB_APPEND(sets->items, sets->count, (shard_set){.sharded = sharded});
    }
    KB_APPEND(sets->items[at].shards, sets->items[at].count, shard);
}

static size_t lowest_index(const kb_stored_shard *shard) {
    const cJSON *parts = kb_json_get(*shard->coverage, "parts");
    return (size_t)kb_json_whole(*shard->coverage, "index",
                                 parts ? kb_json_whole(parts->child, "index", 0) : 0);
}

static const char *label_of(const kb_stored_shard *shard) {
    return kb_json_string(shard->machine, "label", "");
}

static bool has_every_shard(const kb_group *shards) {
    const size_t count =
        (size_t)kb_json_whole(*((const kb_stored_shard *)shards->members[0])->coverage, "count", 0);
    bool *seen = kb_alloc(count + 1, sizeof *seen);
    for (size_t i = 0; i < shards->count; i++) {
        seen[lowest_index(shards->members[i])] = true;
    }
    const bool all = !memchr(seen + 1, false, count);
    free(seen);
    return all;
}

/* Labels are mostly the nodes of one run. But where several have every shard, each is a machine that made a
 * run of its own. Adds the resulting sets, and frees `set`. */
static void split_by_label(shard_set set, shard_sets *sets) {
    kb_groups labels = {0};
    for (size_t i = 0; set.sharded && i < set.count; i++) {
        kb_groups_add(&labels, KB_KEY(label_of(&set.shards[i])), &set.shards[i]);
    }
    size_t runs = 0;
    for (size_t i = 0; i < labels.count; i++) {
        runs += has_every_shard(labels.items[i]);
    }
    for (size_t i = 0; runs > 1 && i < labels.count; i++) {
        shard_set own = {.sharded = true};
        for (size_t m = 0; m < labels.items[i]->count; m++) {
            KB_APPEND(own.shards, own.count, *(const kb_stored_shard *)labels.items[i]->members[m]);
        }
        KB_APPEND(sets->items, sets->count, own);
    }
    if (runs > 1) {
        free(set.shards);
    } else {
        KB_APPEND(sets->items, sets->count, set);
    }
    kb_groups_free(&labels);
}

static const void *document_of(const kb_stored_shard *shard) {
    return shard->report ? (const void *)shard->report : (const void *)shard->comparison;
}

/* Documents lie in one array, in the order that they were given. */
static int by_index(const void *left, const void *right) {
    const size_t a = lowest_index(left), b = lowest_index(right);
    return a != b ? (a > b) - (a < b)
                  : (document_of(left) > document_of(right)) - (document_of(left) < document_of(right));
}

static shard_sets sort_into_sets(kb_stored *stored, const kb_joining *joining) {
    shard_sets alike = {0}, sets = {0};
    for (size_t i = 0; i < stored->comparison_count; i++) {
        add_shard(&alike, shard_of_comparison(&stored->comparisons[i]), joining);
    }
    for (size_t i = 0; i < stored->report_count; i++) {
        add_shard(&alike, shard_of_report(&stored->reports[i]), joining);
    }
    for (size_t i = 0; i < alike.count; i++) {
        qsort(alike.items[i].shards, alike.items[i].count, sizeof(kb_stored_shard), by_index);
        split_by_label(alike.items[i], &sets);
    }
    free(alike.items);
    return sets;
}

static bool lacks_shards(const shard_set *set) {
    return cJSON_GetArraySize(kb_json_get(*set->shards->coverage, "missing")) > 0;
}

/* Where both have every shard, nobody meant them to be one run. */
static void note_obstacles(const shard_sets *sets, kb_joining *joining) {
    const shard_set *previous = NULL;
    for (size_t i = 0; i < sets->count; i++) {
        const shard_set *set = &sets->items[i];
        if (!set->sharded) {
            continue;
        }
        char *why = previous && (lacks_shards(previous) || lacks_shards(set))
                        ? obstacle(previous->shards, set->shards, joining)
                        : NULL;
        if (why) {
            char *note = kb_format("some shards were not joined: %s", why);
            kb_strings_add_once(&joining->notes, note);
            free(note);
        }
        free(why);
        previous = set;
    }
}

static char *as_json(const kb_stored_shard *shard) {
    const kb_documents documents = {.reports = shard->report,
                                    .report_count = shard->report != NULL,
                                    .comparisons = shard->comparison,
                                    .comparison_count = shard->comparison != NULL};
    kb_text text;
    kb_write_json(kb_text_open(&text), &documents);
    return kb_text_close(&text);
}

/* `kbench report *.json` often meets the joined report beside its shards. */
static bool was_given_whole(const kb_stored_shard *joined, const shard_sets *sets) {
    char *own = NULL;
    bool given = false;
    for (size_t i = 0; i < sets->count && !given; i++) {
        if (!sets->items[i].sharded) {
            char *other = as_json(sets->items[i].shards);
            own = own ? own : as_json(joined);
            given = strcmp(own, other) == 0;
            free(other);
        }
    }
    free(own);
    return given;
}

/* What one host finished alone is as if it had never been sharded. */
static void forget_shards(const kb_stored_shard *joined) {
    kb_strings labels = kb_shard_values(*joined->coverage, "label");
    if (*joined->complete && labels.count == 1 && !kb_json_get(*joined->coverage, "mixed")) {
        cJSON_Delete(*joined->coverage);
        *joined->coverage = NULL;
    }
    kb_strings_free(&labels);
}

static void move_into(kb_stored *stored, const kb_stored_shard *shard) {
    if (shard->report) {
        KB_APPEND(stored->reports, stored->report_count, *shard->report);
        *shard->report = (kb_report){0};
    } else {
        KB_APPEND(stored->comparisons, stored->comparison_count, *shard->comparison);
        *shard->comparison = (kb_comparison){0};
    }
}

void kb_join(kb_stored *stored, kb_joining *joining) {
    shard_sets sets = sort_into_sets(stored, joining);
    for (size_t i = 0; i < sets.count; i++) {
        if (sets.items[i].sharded) {
            kb_merge_shards(sets.items[i].shards, sets.items[i].count, joining);
        }
    }
    note_obstacles(&sets, joining);
    for (size_t i = 0; i < sets.count; i++) {
        if (sets.items[i].sharded) {
            forget_shards(sets.items[i].shards);
            sets.items[i].count = was_given_whole(sets.items[i].shards, &sets) ? 0 : 1;
        }
    }
    kb_stored joined = {0};
    for (size_t i = 0; i < sets.count; i++) {
        if (sets.items[i].count) {
            move_into(&joined, sets.items[i].shards);
        }
        free(sets.items[i].shards);
    }
    free(sets.items);
    kb_stored_free(stored);
    *stored = joined;
}

void kb_joining_free(kb_joining *joining) {
    kb_strings_free(&joining->notes);
    free(joining->idle);
}
