#include "run/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/words.h"
#include "check/case_run.h"
#include "check/edge_fit.h"
#include "family/registry.h"
#include "run/cross.h"
#include "run/imports.h"
#include "run/sides.h"
#include "spec/case.h"
#include "spec/keys.h"
#include "spec/spec.h"
#include "supervisor/emulated.h"
#include "supervisor/pool.h"

void kb_plan_free(kb_plan *plan) {
    kb_strings_free(&plan->specs);
    kb_strings_free(&plan->variants);
    kb_strings_free(&plan->matches);
    kb_strings_free(&plan->libraries);
    kb_sources_free(&plan->sources);
    kb_built_free(&plan->built);
    kb_strings_free(&plan->isas);
    kb_target_free(&plan->target);
    kb_outputs_free(&plan->outputs);
    kb_strings_free(&plan->accepts);
    kb_strings_free(&plan->spent);
    kb_strings_free(&plan->sides[KB_OLD].paths);
    kb_strings_free(&plan->sides[KB_NEW].paths);
    kb_strings_free(&plan->notes);
    kb_shard_free(&plan->shard);
    cJSON_Delete(plan->models);
    kb_strings_free(&plan->left_out);
}

static bool load_default(const kb_plan *plan, const char *name, kb_cases *cases, kb_strings *notes,
                         kb_error *error) {
    const bool loaded = kb_spec_load_shipped(name, cases, notes, error);
    const size_t count = cases->count;
    cases->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (kb_bindings_want(&plan->sources.bindings, cases->items[i].family, &cases->items[i])) {
            cases->items[cases->count++] = cases->items[i];
        } else {
            kb_case_free(&cases->items[i]);
        }
    }
    return loaded && (cases->count > 0 ||
                      KB_FAIL(error, KB_EXIT_USAGE,
                              "no case of the config %s suits --call and --where; give a SPEC", name));
}

static bool add_spec(kb_plan *plan, const char *argument, bool named, kb_cases *cases, kb_error *error) {
    for (int i = 0; i < kb_family_count() && plan->mode == KB_MODE_CHECK; i++) {
        if (kb_word_is(argument, kb_family_at(i)->name)) {
            plan->sweeps = true;
            const size_t first = cases->count;
            return kb_sweep(kb_family_at(i), plan->level, plan->settings.seed, cases, error) &&
                   kb_sweep_review(&cases->items[first], cases->count - first, error) &&
                   kb_domains_fit_sweep(plan->settings.domains, cases, first, plan->settings.seed, error);
        }
    }
    plan->only_sweeps = false;
    kb_strings notes = {0};
    /* A default is the shipped config, even in a folder that has a file of its name. */
    char *whole = kb_bindings_complete(&plan->sources.bindings, argument);
    const bool loaded = named ? kb_spec_load(whole, &plan->scenario, cases, &notes, error)
                              : load_default(plan, argument, cases, &notes, error);
    free(whole);
    for (size_t i = 0; i < notes.count; i++) {
        kb_note("%s", notes.items[i]);
    }
    kb_strings_free(&notes);
    return loaded;
}

static bool import_families(kb_plan *plan, const kb_strings *arguments, kb_error *error) {
    kb_built_list judges = {0};
    const bool imported = kb_sources_build_families(&plan->sources, arguments, &judges, error) &&
                          kb_import_families(arguments, &judges, plan->worker, error);
    kb_built_free(&judges);
    return imported;
}

/* Runs a step on a side's libraries, in the side's folder: --cflags may name headers and sources there. */
static bool for_side(kb_plan *plan, int index, bool (*step)(kb_plan *, const kb_strings *, kb_error *),
                     kb_error *error) {
    const kb_side *side = &plan->sides[index];
    kb_strings libraries = {0};
    for (size_t i = 0; i < side->paths.count; i++) {
        if (!kb_side_is_program(side->paths.items[i])) {
            kb_strings_add(&libraries, side->paths.items[i]);
        }
    }
    const int here = open(".", O_PATH | O_CLOEXEC);
    const bool done = libraries.count == 0 || ((!side->folder || chdir(side->folder) == 0 ||
                                                KB_FAIL(error, KB_EXIT_MACHINE, "%s", strerror(errno))) &&
                                               step(plan, &libraries, error));
    const bool back = !side->folder || fchdir(here) == 0;
    close(here);
    kb_strings_free(&libraries);
    if (!done) {
        kb_side_blame(plan, index, error);
    }
    return done && (back || KB_FAIL(error, KB_EXIT_MACHINE, "the working folder is gone"));
}

bool kb_plan_import_families(kb_plan *plan, kb_error *error) {
    plan->settings.domains = &plan->sources.bindings.domains;
    if (!import_families(plan, &plan->libraries, error) || !for_side(plan, KB_NEW, import_families, error)) {
        kb_cross_explain_family(plan, error);
        return false;
    }
    if (!kb_bindings_open(&plan->sources.bindings, &plan->specs, &plan->scenario, error)) {
        kb_explain_unknown_family(&plan->libraries, error);
        return false;
    }
    return true;
}

static bool build_kernels(kb_plan *plan, const kb_strings *arguments, kb_error *error) {
    kb_flavour flavour = {.built = plan->built};
    kb_strings distinct = {0};
    for (size_t i = 0; i < arguments->count; i++) {
        kb_strings_add_once(&distinct, arguments->items[i]);
    }
    const bool built =
        kb_sources_build(&plan->sources, &distinct, &flavour, 1, error) && kb_flavour_report(&flavour, error);
    kb_strings_free(&distinct);
    plan->built = flavour.built;
    flavour.built = (kb_built_list){0};
    kb_flavour_free(&flavour);
    return built;
}

static bool check_flags_are_used(const kb_plan *plan, kb_error *error) {
    const kb_sources *sources = &plan->sources;
    return plan->built.count || sources->cache.folder || !(sources->cflags.count + sources->defines.count) ||
           KB_FAIL(error, KB_EXIT_USAGE, "%s is for compiling, but no library is a source file",
                   sources->cflags.count ? "--cflags" : "-D");
}

/* In `ab`, a --lib only lends its families. Building nothing refuses a --call that has no library. */
static bool build_all_kernels(kb_plan *plan, kb_error *error) {
    if (plan->mode != KB_MODE_AB) {
        return build_kernels(plan, &plan->libraries, error);
    }
    return for_side(plan, KB_OLD, build_kernels, error) && for_side(plan, KB_NEW, build_kernels, error) &&
           (plan->built.count || build_kernels(plan, &(kb_strings){0}, error));
}

bool kb_plan_load(kb_plan *plan, kb_error *error) {
    return kb_cross_choose_compiler(plan, error) && kb_plan_import_families(plan, error) &&
           build_all_kernels(plan, error) && check_flags_are_used(plan, error) &&
           kb_cross_build_worker(plan, error);
}

bool kb_plan_open_pool(const kb_plan *plan, kb_pool *pool, kb_error *error) {
    if (!kb_pool_open(pool, plan->worker, plan->mode == KB_MODE_RUN, error) ||
        (!plan->target.arch && !kb_pool_add_binary(pool, NULL, error))) {
        return false;
    }
    pool->device = plan->device;
    pool->built = &plan->built;
    if (plan->target.arch) {
        return kb_pool_add_emulated(pool, &plan->target, &plan->libraries, error);
    }
    for (size_t i = 0; i < plan->libraries.count; i++) {
        if (!kb_pool_add_library(pool, plan->libraries.items[i], error)) {
            return false;
        }
    }
    return true;
}

/* No shipped config has a case of a plugin's family. */
static void add_examples(const kb_bindings *bindings, kb_strings *specs) {
    for (int i = kb_builtin_count(); i < kb_family_count(); i++) {
        if (!kb_bindings_want(bindings, kb_family_at(i), NULL)) {
            continue;
        }
        KB_APPEND(specs->items, specs->count, kb_family_example(kb_family_at(i)));
        kb_note("with no SPEC, the case is %s", specs->items[specs->count - 1]);
    }
}

bool kb_plan_review_models(const kb_plan *plan, const kb_cases *cases, kb_error *error) {
    const kb_scenario *scenario = &plan->scenario;
    const char *option = scenario->token_count ? "--tokens"
                         : scenario->context   ? "--context"
                         : scenario->weights   ? "--weights"
                                               : NULL;
    if (option && !cases->imported_model) {
        return KB_FAIL(error, KB_EXIT_USAGE,
                       "%s is for a model's config.json or .gguf file, and no SPEC is one", option);
    }
    const cJSON *model = NULL;
    /* A run's answer says so itself. */
    cJSON_ArrayForEach (model, (plan->mode == KB_MODE_RUN ? NULL : cases->models)) {
        kb_strings items = {0};
        kb_json_read_strings(model, "left_out", &items);
        char *list = kb_strings_join(&items, "; ");
        if (items.count) {
            kb_note("%s: left out: %s", kb_json_string(model, "spec", ""), list);
        }
        free(list);
        kb_strings_free(&items);
    }
    return true;
}

bool kb_plan_cases(kb_plan *plan, kb_cases *cases, kb_error *error) {
    if (plan->specs.count == 0 && plan->mode != KB_MODE_CHECK) {
        add_examples(&plan->sources.bindings, &plan->specs);
    }
    const bool named = plan->specs.count > 0;
    if (!named && plan->mode != KB_MODE_CHECK) {
        kb_strings_add(&plan->specs, plan->mode == KB_MODE_RUN ? "survey" : "ci");
    } else if (!named) {
        for (int i = 0; i < kb_family_count(); i++) {
            if (kb_bindings_want(&plan->sources.bindings, kb_family_at(i), NULL)) {
                kb_strings_add(&plan->specs, kb_family_at(i)->name);
            }
        }
    }
    plan->only_sweeps = true;
    plan->scenario.use = plan->mode == KB_MODE_CHECK ? KB_USE_CHECK : KB_USE_TIME;
    for (size_t i = 0; i < plan->specs.count; i++) {
        if (!add_spec(plan, plan->specs.items[i], named, cases, error)) {
            kb_explain_unknown_family(&plan->libraries, error);
            return false;
        }
    }
    plan->models = cJSON_Duplicate(cases->models, true);
    for (size_t i = 0; i < cases->left_out.count; i++) {
        kb_strings_add(&plan->left_out, cases->left_out.items[i]);
    }
    plan->only_models = (size_t)cJSON_GetArraySize(cases->models) == plan->specs.count;
    /* The other checks would take most of a model's run, and are what `check` is for. */
    for (int i = 0; i < KB_CHECK_COUNT && plan->only_models && plan->mode == KB_MODE_RUN; i++) {
        plan->settings.skipped[i] |= i != KB_CHECK_RANDOM && !plan->settings.skipped[KB_CHECK_RANDOM];
    }
    if (!kb_plan_review_models(plan, cases, error) || !kb_cases_keep_matching(cases, &plan->matches, error)) {
        return false;
    }
    kb_shard_keep(&plan->shard, cases);
    return true;
}

static void add_positive(cJSON *object, const char *key, double value) {
    if (value > 0) {
        cJSON_AddNumberToObject(object, key, value);
    }
}

static void add_if_any(cJSON *object, const char *key, const kb_strings *list) {
    if (list->count) {
        kb_json_add_strings(object, key, list);
    }
}

cJSON *kb_plan_options(const kb_plan *plan) {
    const kb_settings *settings = &plan->settings;
    cJSON *options = cJSON_CreateObject();
    kb_json_add_text(options, "command", plan->command);
    kb_json_add_whole(options, "seed", (int64_t)settings->seed);
    add_positive(options, "time", settings->time);
    add_positive(options, "slice", settings->slice);
    add_positive(options, "timeout", settings->timeout);
    add_positive(options, "max_memory", settings->max_memory);
    kb_json_add_text(options, "baseline",
                     plan->mode != KB_MODE_RUN ? NULL
                     : plan->baseline          ? plan->baseline
                                               : "scalar");
    cJSON *skipped = cJSON_AddArrayToObject(options, "skip_checks");
    for (int i = 0; i < KB_CHECK_COUNT; i++) {
        if (settings->skipped[i]) {
            cJSON_AddItemToArray(skipped, cJSON_CreateString(kb_check_names[i]));
        }
    }
    kb_json_add_strings(options, "variants", &plan->variants);
    kb_json_add_strings(options, "match", &plan->matches);
    kb_json_add_strings(options, "libs", &plan->libraries);
    add_if_any(options, "isas", &plan->isas);
    add_if_any(options, "cflags", &plan->sources.cflags);
    add_if_any(options, "defines", &plan->sources.defines);
    add_if_any(options, "calls", &plan->sources.bindings.calls);
    add_if_any(options, "where", &plan->sources.bindings.where);
    kb_json_add_text(options, "values", settings->finite ? "finite" : NULL);
    kb_json_add_copy(options, "models", plan->models);
    add_if_any(options, "left_out", &plan->left_out);
    kb_json_add_text(options, "worker", plan->worker);
    kb_json_add_text(options, "target", plan->target.argument);
    kb_json_add_text(options, "device", plan->device);
    cJSON_AddBoolToObject(options, "strict", plan->strict);
    if (plan->sweeps) {
        cJSON_AddTrueToObject(options, "sweep");
        kb_json_add_text(options, "level", kb_level_names[plan->level]);
    }
    return options;
}

cJSON *kb_plan_machine(const kb_plan *plan, const kb_pool *pool, const kb_provider *provider) {
    cJSON *machine = kb_host_json(&pool->host);
    if (plan->label) {
        cJSON_DeleteItemFromObjectCaseSensitive(machine, "label");
        kb_json_add_text(machine, "label", plan->label);
    }
    cJSON_AddItemToObject(machine, "isas", cJSON_Duplicate(kb_json_get(provider->listing, "isas"), true));
    cJSON_AddItemToObject(machine, "unused_isas",
                          cJSON_Duplicate(kb_json_get(provider->listing, "unused_isas"), true));
    if (pool->noise.spells) {
        cJSON_AddItemToObject(machine, "noise", kb_noise_json(&pool->noise, &pool->host));
    }
    kb_add_machine_devices(pool, machine);
    kb_cross_describe_machine(plan, machine);
    return machine;
}
