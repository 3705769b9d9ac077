#include "run/sides.h"

#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json.h"
#include "base/memory.h"
#include "supervisor/pool.h"

/* Programs and libraries are both ET_DYN today; only a program names an interpreter. */
static bool is_shared_object(FILE *file) {
    ElfW(Ehdr) header;
    if (fread(&header, sizeof header, 1, file) != 1 || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_type != ET_DYN || fseek(file, (long)header.e_phoff, SEEK_SET) != 0) {
        return false;
    }
    ElfW(Phdr) segment;
    for (int i = 0; i < header.e_phnum && fread(&segment, sizeof segment, 1, file) == 1; i++) {
        if (segment.p_type == PT_INTERP) {
            return false;
        }
    }
    return true;
}

bool kb_side_is_program(const char *path) {
    FILE *file = kb_language_of(path) ? NULL : fopen(path, "rbe");
    const bool program = file && !is_shared_object(file);
    if (file) {
        fclose(file);
    }
    return program;
}

/* The system's word for a folder or a report in a program's place is "Permission denied". */
static bool can_execute(const char *path, kb_error *error) {
    struct stat file;
    const bool folder = stat(path, &file) == 0 && S_ISDIR(file.st_mode);
    return (!folder && access(path, X_OK) == 0) ||
           KB_FAIL(error, KB_EXIT_USAGE, "%s is %s; name a kbench binary, a plugin or a CBLAS library%s",
                   path, folder ? "a folder" : "neither executable nor a shared library",
                   folder ? "" : ", or give stored reports to `kbench compare`");
}

static kb_provider *load_side(kb_pool *pool, const char *path, kb_error *error) {
    if (!path || kb_side_is_program(path)) {
        if (path && !can_execute(path, error)) {
            return NULL;
        }
        char *binary = path ? kb_format("%s%s", strchr(path, '/') ? "" : "./", path) : NULL;
        kb_provider *provider = kb_pool_add_binary(pool, binary, error);
        free(binary);
        return provider;
    }
    if (strchr(path, '/') && !strchr(path, '=') && access(path, R_OK) != 0) {
        kb_error_set(error, KB_EXIT_USAGE, "can't read %s: %s", path, strerror(errno));
        return NULL;
    }
    kb_provider *provider = kb_pool_add_library(pool, path, error);
    if (provider) {
        for (size_t i = 0; i < provider->variant_count; i++) {
            free(provider->variants[i].name);
            provider->variants[i].name = kb_copy(provider->variants[i].own_name);
        }
        /* What --lib needs in a reproducer to give those names. */
        char *label = NULL, *file = NULL;
        kb_library_resolve(NULL, path, &label, &file, error);
        free(provider->argument);
        provider->argument = kb_format("%s%s", kb_provider_is(provider, "cblas") ? "cblas=" : "", file);
        free(file);
        free(label);
    }
    return provider;
}

static const char *kind_of(const kb_provider *provider) {
    if (!provider->library) {
        return "kbench binary";
    }
    return kb_provider_is(provider, "cblas") ? "CBLAS library" : "plugin";
}

void kb_side_blame(const kb_plan *plan, int side, kb_error *error) {
    const cJSON *commit = plan->sides[side].commit;
    if (commit) {
        kb_error_prefix(error, "%s", kb_commit_name(commit).text);
    } else {
        kb_error_prefix(error, side == KB_OLD ? "--old" : "--new");
    }
}

/* A comparison knows a variant only by its name. */
static bool has_own_names(const kb_pool *pool, const kb_provider *provider, kb_error *error) {
    for (size_t p = !provider->is_old; pool->providers[p] != provider; p += KB_SIDES) {
        for (size_t i = 0; i < provider->variant_count; i++) {
            const kb_variant_info *variant = &provider->variants[i];
            if (kb_provider_find(pool->providers[p], variant->family, variant->name)) {
                return KB_FAIL(
                    error, KB_EXIT_USAGE, "%s and %s both have a variant %s of %s; race one at a time",
                    pool->providers[p]->argument, provider->argument, variant->name, variant->family);
            }
        }
    }
    return true;
}

static bool load_pair(const kb_plan *plan, size_t index, kb_pool *pool, kb_error *error) {
    kb_provider *pair[KB_SIDES] = {NULL};
    for (int side = 0; side < KB_SIDES; side++) {
        const kb_strings *paths = &plan->sides[side].paths;
        if (side == KB_NEW && pair[KB_OLD]->library && paths->count == 0) {
            return KB_FAIL(error, KB_EXIT_USAGE, "--old is a %s, so --new must name another",
                           kind_of(pair[KB_OLD]));
        }
        pair[side] = load_side(pool, paths->count ? paths->items[index] : NULL, error);
        if (pair[side]) {
            pair[side]->is_old = side == KB_OLD;
        }
        if (!pair[side] || !has_own_names(pool, pair[side], error)) {
            kb_side_blame(plan, side, error);
            return false;
        }
    }
    pair[KB_OLD]->counterpart = pair[KB_NEW];
    pair[KB_NEW]->counterpart = pair[KB_OLD];
    return strcmp(kind_of(pair[KB_OLD]), kind_of(pair[KB_NEW])) == 0 ||
           KB_FAIL(error, KB_EXIT_USAGE,
                   "--old is a %s and --new is a %s, but both sides must be of one kind",
                   kind_of(pair[KB_OLD]), kind_of(pair[KB_NEW]));
}

bool kb_sides_load(const kb_plan *plan, kb_pool *pool, kb_error *error) {
    pool->device = plan->device;
    pool->built = &plan->built;
    for (size_t i = 0; i < plan->sides[KB_OLD].paths.count; i++) {
        if (!load_pair(plan, i, pool, error)) {
            return false;
        }
    }
    return kb_validate_device_choice(pool, error);
}

const kb_variant_info *kb_counterpart(const kb_variant_info *variant) {
    return kb_provider_find(variant->provider->counterpart, variant->family, variant->name);
}

/* As the user knows it, and not as it was compiled into the cache. */
static const char *shown_file(const kb_provider *provider) {
    return provider->library && !strstr(provider->argument, provider->library) ? provider->argument
                                                                               : kb_provider_file(provider);
}

static cJSON *describe(const kb_plan *plan, int index, kb_pool *pool) {
    const cJSON *commit = plan->sides[index].commit;
    cJSON *side = commit ? cJSON_Duplicate(commit, true) : cJSON_CreateObject();
    cJSON *libraries = cJSON_CreateArray();
    kb_strings files = {0};
    for (size_t i = (size_t)index; i < pool->provider_count; i += KB_SIDES) {
        kb_strings_add(&files, shown_file(pool->providers[i]));
        kb_pool_add_libraries(pool, pool->providers[i], libraries);
    }
    char *path = kb_strings_join(&files, ", ");
    kb_json_add_text(side, "path", path);
    free(path);
    kb_strings_free(&files);
    /* For a library, the worker's build is only its host's. */
    if (!pool->providers[index]->library) {
        kb_json_add_copy(side, "build", kb_json_get(pool->providers[index]->listing, "build"));
    }
    cJSON_AddItemToObject(side, "libraries", libraries);
    return side;
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_system_file(const char *path) {
    return (starts_with(path, "/usr/") && !starts_with(path, "/usr/local/")) || starts_with(path, "/lib/") ||
           starts_with(path, "/lib64/");
}

static bool has_loaded(const cJSON *side, const char *path) {
    const cJSON *libraries = kb_json_get(side, "libraries"), *item = NULL;
    cJSON_ArrayForEach (item, libraries) {
        if (strcmp(kb_json_string(item, "path", ""), path) == 0) {
            return true;
        }
    }
    return false;
}

/* A build that finds the other's library, through an rpath or LD_LIBRARY_PATH, hides every change in it. */
static void warn_of_shared_code(const kb_provider *before, kb_comparison *comparison) {
    char *old_file = realpath(kb_provider_file(before), NULL),
         *new_file = realpath(kb_provider_file(before->counterpart), NULL);
    const bool same = old_file && new_file
                          ? strcmp(old_file, new_file) == 0
                          : strcmp(kb_provider_file(before), kb_provider_file(before->counterpart)) == 0;
    kb_strings *list = before->library ? &comparison->warnings : &comparison->notes;
    if (same) {
        KB_APPEND(list->items, list->count,
                  kb_format("both sides are the very same %s, %s", kind_of(before), shown_file(before)));
    }
    /* Device variants rightly share a driver, and the kernels that it has cached. */
    list = kb_json_get(before->listing, "devices") ? &comparison->notes : &comparison->warnings;
    /* The first in the list is the worker's own program. */
    const cJSON *libraries = kb_json_get(comparison->old_side, "libraries");
    for (const cJSON *item = libraries->child; item && !same; item = item->next) {
        const char *path = kb_json_string(item, "path", "");
        if (strcmp(path, kb_json_string(libraries->child, "path", "")) != 0 && !is_system_file(path) &&
            has_loaded(comparison->new_side, path)) {
            KB_APPEND(
                list->items, list->count,
                kb_format("both sides load the very same library, %s, so no change in it can show", path));
        }
    }
    free(new_file);
    free(old_file);
}

/* A binary's families live in its supervisor, which is out of reach when it serves as a worker. */
static void note_other_judge(const kb_provider *after, kb_comparison *comparison) {
    const char *theirs = kb_json_string(kb_json_get(comparison->new_side, "build"), "commit", NULL);
    const char *ours = kb_json_string(comparison->build, "commit", "");
    if (theirs && strcmp(theirs, ours) != 0) {
        KB_APPEND(
            comparison->notes.items, comparison->notes.count,
            kb_format(
                "this kbench (%s) judged both sides; for the new side's families to do so, run %s itself",
                ours, kb_provider_file(after)));
    }
}

void kb_sides_describe(const kb_plan *plan, kb_pool *pool, kb_comparison *comparison) {
    comparison->old_side = describe(plan, KB_OLD, pool);
    comparison->new_side = describe(plan, KB_NEW, pool);
    warn_of_shared_code(pool->providers[KB_OLD], comparison);
    note_other_judge(pool->providers[KB_NEW], comparison);
}
