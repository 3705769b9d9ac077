#include "analysis/stored_shard.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/redact.h"
#include "base/json.h"
#include "base/memory.h"

/* Virtual machines often give one brand string to several generations. */
const char *const kb_machine_traits[] = {"cpu", "isas", "all_threads", "l2_bytes", "l3_bytes", NULL};

kb_stored_shard kb_stored_shard_of_report(kb_report *report) {
    return (kb_stored_shard){.report = report,
                             .complete = &report->complete,
                             .stop_reason = &report->stop_reason,
                             .usage_error = &report->usage_error,
                             .shard = &report->shard,
                             .machine = report->machine,
                             .build = report->build,
                             .options = report->options,
                             .libraries = {report->libraries}};
}

kb_stored_shard kb_stored_shard_of_comparison(kb_comparison *comparison) {
    return (kb_stored_shard){
        .comparison = comparison,
        .complete = &comparison->complete,
        .stop_reason = &comparison->stop_reason,
        .usage_error = &comparison->usage_error,
        .shard = &comparison->shard,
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
    const cJSON *one = *first->shard, *other = *second->shard;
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

const char *kb_library_id(const cJSON *library) {
    return kb_json_string(library, "build_id", kb_json_string(library, "hash", ""));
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

char *kb_stored_shard_difference(const kb_stored_shard *first, const kb_stored_shard *second,
                                 kb_aspect aspect) {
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
