/* kbench list: families and variants, one family's fields, or the cases of specs and edge sweeps. */
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/words.h"
#include "check/edge_cases.h"
#include "cli/command.h"
#include "family/registry.h"
#include "format/listing.h"
#include "run/shard.h"
#include "spec/case.h"
#include "spec/keys.h"
#include "spec/spec.h"
#include "supervisor/library_name.h"
#include "supervisor/pool.h"

static kb_json_writer start_json(void) {
    kb_json_writer json = {.out = stdout, .line_depth = 2};
    kb_put_open(&json, NULL, '{');
    kb_put_text(&json, "format", "kbench-list");
    kb_put_number(&json, "version", 1);
    return json;
}

static void finish_json(kb_json_writer *json) {
    kb_put_close(json, '}');
    putchar('\n');
}

static void put_case(kb_json_writer *json, const kb_case *problem, const char *id) {
    cJSON *params = kb_case_params(problem);
    kb_put_open(json, NULL, '{');
    kb_put_text(json, "case", id);
    kb_put_text(json, "name", problem->name);
    kb_put_text(json, "spec", problem->spec);
    kb_put_text(json, "family", problem->family->name);
    kb_put_number(json, "count", problem->count);
    kb_put_tree(json, "params", params);
    kb_put_close(json, '}');
    cJSON_Delete(params);
}

static void print_cases(const kb_cases *cases, bool as_json) {
    kb_json_writer json = {0};
    if (as_json) {
        json = start_json();
        kb_put_open(&json, "cases", '[');
    }
    for (size_t i = 0; i < cases->count; i++) {
        char *id = kb_case_id(&cases->items[i]);
        as_json ? put_case(&json, &cases->items[i], id) : (void)puts(id);
        free(id);
    }
    if (as_json) {
        kb_put_close(&json, ']');
        finish_json(&json);
    }
}

/* The families that the operands name, or with none, all of them. */
static size_t family_count(const kb_plan *plan) {
    return plan->specs.count ? plan->specs.count : (size_t)kb_family_count();
}

static const kb_family *family_at(const kb_plan *plan, size_t index) {
    return plan->specs.count ? kb_family_named(plan->specs.items[index]) : kb_family_at((int)index);
}

static bool add_sweeps(const kb_plan *plan, kb_cases *cases, kb_error *error) {
    for (size_t i = 0; i < family_count(plan); i++) {
        const kb_family *family = family_at(plan, i);
        if (!family) {
            return KB_FAIL(
                error, KB_EXIT_USAGE,
                "--level and --seed list edge sweeps, but \"%s\" is no family; a plugin's needs its --lib",
                plan->specs.items[i]);
        }
        const size_t first = cases->count;
        if (kb_bindings_want(&plan->sources.bindings, family, NULL) &&
            !(kb_sweep(family, plan->level, plan->settings.seed, cases, error) &&
              kb_domains_fit_sweep(plan->settings.domains, cases, first, plan->settings.seed, error))) {
            return false;
        }
    }
    return true;
}

static bool write_spec(const kb_cases *cases, const char *path, kb_error *error) {
    if (kb_is_input(path)) {
        return KB_FAIL(error, KB_EXIT_USAGE, "-o %s would replace a file that this command reads", path);
    }
    char *text = kb_plain_spec(cases, error);
    const bool written = text && kb_destination_write(path, text, strlen(text), error);
    free(text);
    return written;
}

static bool list_cases(kb_plan *plan, const char *spec_path, bool as_json, kb_error *error) {
    kb_cases cases = {0};
    kb_strings notes = {0};
    bool ok = kb_libraries_resolve(&plan->libraries, error) &&
              (plan->libraries.count == 0 || plan->sources.bindings.calls.count ||
               kb_family_count() > kb_builtin_count() ||
               KB_FAIL(error, KB_EXIT_USAGE,
                       "--lib lists variants, so it goes with a family or with no argument, unless it brings "
                       "a family with KB_FAMILIES"));
    ok = ok && (!plan->sweeps || add_sweeps(plan, &cases, error));
    for (size_t i = 0; ok && !plan->sweeps && i < plan->specs.count; i++) {
        ok = kb_spec_load(plan->specs.items[i], &plan->scenario, &cases, &notes, error);
    }
    for (size_t i = 0; ok && i < notes.count; i++) {
        kb_note("%s", notes.items[i]);
    }
    for (size_t i = 0; ok && i < cases.left_out.count; i++) {
        kb_note("left out of %s", cases.left_out.items[i]);
    }
    ok = ok && kb_plan_review_models(plan, &cases, error) &&
         kb_cases_keep_matching(&cases, &plan->matches, error);
    if (ok) {
        kb_shard_keep(&plan->shard, &cases);
    }
    if (ok && spec_path) {
        ok = write_spec(&cases, spec_path, error);
    } else if (ok) {
        print_cases(&cases, as_json);
    }
    kb_strings_free(&notes);
    kb_cases_free(&cases);
    return ok;
}

static void add_builtin_variants(cJSON *variants) {
    for (int family = 0; family < kb_family_count(); family++) {
        const kb_plugin *kernels = kb_builtin_kernels(family);
        for (uint32_t i = 0; i < kernels->variant_count; i++) {
            const kb_variant *variant = &kernels->variants[i];
            cJSON_AddItemToArray(variants,
                                 kb_listed_variant(variant->family, variant->name, variant->isa, NULL));
        }
    }
}

/* Libraries are loaded in workers, so one that crashes while loading is reported like any bad one. */
static bool add_library_variants(const kb_plan *plan, cJSON *variants, kb_error *error) {
    const kb_strings *libraries = &plan->libraries;
    kb_pool pool;
    bool ok = kb_pool_open(&pool, NULL, false, error);
    pool.built = &plan->built;
    for (size_t i = 0; ok && i < libraries->count; i++) {
        const kb_provider *provider = kb_pool_add_library(&pool, libraries->items[i], error);
        ok = provider != NULL;
        for (size_t j = 0; ok && j < provider->variant_count; j++) {
            const kb_variant_info *variant = &provider->variants[j];
            cJSON_AddItemToArray(variants, kb_listed_variant(variant->family, variant->name, variant->isa,
                                                             kb_built_find(&plan->built, provider->argument)
                                                                 ? provider->argument
                                                                 : provider->library));
        }
    }
    kb_pool_close(&pool);
    return ok;
}

static void print_families(const kb_plan *plan, const cJSON *variants, bool as_json) {
    bool overview = plan->specs.count == 0;
    cJSON *families = kb_must(cJSON_CreateArray()), *configs = kb_must(cJSON_CreateArray());
    for (size_t i = 0; i < family_count(plan); i++) {
        kb_list_family(families, family_at(plan, i), variants);
    }
    if (overview) {
        kb_list_configs(configs);
    }
    if (as_json) {
        kb_json_writer json = start_json();
        json.line_depth = 4;
        kb_put_tree(&json, "families", families);
        if (overview) {
            kb_put_tree(&json, "configs", configs);
        }
        finish_json(&json);
    } else if (overview) {
        kb_print_overview(families, configs);
    } else {
        kb_print_families(families);
    }
    cJSON_Delete(configs);
    cJSON_Delete(families);
}

static bool list_families(const kb_plan *plan, bool as_json, kb_error *error) {
    if (plan->matches.count > 0 || plan->shard.count > 0) {
        return KB_FAIL(error, KB_EXIT_USAGE, "%s selects cases, so it needs a SPEC or --level",
                       plan->matches.count ? "--match" : "--shard");
    }
    cJSON *variants = kb_must(cJSON_CreateArray());
    add_builtin_variants(variants);
    bool ok = plan->libraries.count == 0 || add_library_variants(plan, variants, error);
    if (ok) {
        print_families(plan, variants, as_json);
    }
    cJSON_Delete(variants);
    return ok;
}

/* A family wins over a file of its name, which is more likely a program than a spec. */
static bool names_only_families(const kb_plan *plan) {
    for (size_t i = 0; i < plan->specs.count; i++) {
        if (!kb_family_named(plan->specs.items[i])) {
            return false;
        }
    }
    return true;
}

static kb_exit list(kb_options *options, kb_error *error) {
    kb_plan *plan = &options->plan;
    plan->sweeps = kb_json_get(options->given, "level") || kb_json_get(options->given, "seed");
    const bool ok =
        kb_plan_load(plan, error) && (!plan->sweeps && !options->spec_path && names_only_families(plan)
                                          ? list_families(plan, options->json, error)
                                          : list_cases(plan, options->spec_path, options->json, error));
    return ok ? KB_EXIT_OK : error->exit;
}

const kb_command kb_command_list = {
    .name = "list",
    .summary = "families and variants, a family's fields, or a spec's cases",
    .usage = "Usage: kbench list [OPTION...] [FAMILY... | SPEC...]\n"
             "\n"
             "  kbench list            families, which variants are usable here, and configs\n"
             "  kbench list gemm       a family's fields, tensors and variants\n"
             "  kbench list SPEC...    the cases of the specs, one id a line\n"
             "\n"
             "SPEC is a JSON file, - for standard input, the name of a shipped config, or one inline case "
             "such as gemm:m=128,n=768,k=768. Each id that is printed is such an inline case.\n",
    .run = list,
};
