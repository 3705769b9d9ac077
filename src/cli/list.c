/* kbench list: families and variants, one family's fields, or the cases of specs and edge sweeps. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/words.h"
#include "check/edge_cases.h"
#include "check/settings.h"
#include "cli/commands.h"
#include "cli/getopt_error.h"
#include "cli/list_families.h"
#include "cli/list_page.h"
#include "registry.h"
#include "run/imports.h"
#include "run/shard.h"
#include "spec/field.h"
#include "spec/keys.h"
#include "spec/match.h"
#include "spec/spec.h"
#include "supervisor/library_name.h"
#include "supervisor/pool.h"

static const char help[] =
    "Usage: kbench list [OPTION...] [FAMILY... | SPEC...]\n"
    "\n"
    "  kbench list            families, their variants and whether each is usable here; shipped configs\n"
    "  kbench list gemm       a family's fields, with defaults and ranges; its tensors and variants\n"
    "  kbench list SPEC...    the cases that the specs expand to, one id a line; nothing is run\n"
    "\n"
    "SPEC is a JSON file, - for standard input, the name of a shipped config, or one inline case\n"
    "such as gemm:m=128,n=768,k=768. Each id that is printed is such an inline case.\n"
    "\n"
    "  --format F           table (default) or json\n"
    "  --level LEVEL        list the families' edge sweeps, as check runs them: quick, normal or long\n"
    "  --seed N             list the edge sweeps of this seed (1)\n"
    "  --match GLOB         only cases whose id or name matches; repeatable\n"
    "  --shard I/N          only the cases that run, check and ab take with the same option\n"
    "  --lib [LABEL=]PATH   also list a shared library's families and variants; repeatable\n"
    "  -h, --help           show this help\n";

typedef struct list_options {
    bool help, json, sweeps;
    kb_level level;
    int64_t seed;
    kb_strings globs, libraries;
    kb_shard shard;
    char **arguments;
    int argument_count;
} list_options;

static bool parse_format(const char *format, list_options *options, kb_error *error) {
    options->json = strcmp(format, "json") == 0;
    return options->json || strcmp(format, "table") == 0 ||
           KB_FAIL(error, KB_EXIT_USAGE, "--format of list is table or json, not \"%s\"", format);
}

static bool parse_level(const char *text, list_options *options, kb_error *error) {
    const int level = kb_word_index(text, kb_level_names);
    options->level = level < 0 ? KB_LEVEL_NORMAL : (kb_level)level;
    return level >= 0 || kb_fail_unknown_word(error, "level", text, kb_level_names);
}

static bool parse_seed(const char *text, list_options *options, kb_error *error) {
    return kb_parse_whole(text, &options->seed, error) &&
           (options->seed >= 0 || KB_FAIL(error, KB_EXIT_USAGE, "%s is negative", text));
}

static bool parse_sweep(bool is_level, const char *text, list_options *options, kb_error *error) {
    options->sweeps = true;
    const bool valid = (is_level ? parse_level : parse_seed)(text, options, error);
    if (!valid) {
        kb_error_prefix(error, is_level ? "--level" : "--seed");
    }
    return valid;
}

static bool parse_options(int argc, char **argv, list_options *options, kb_error *error) {
    static const struct option known[] = {
        {"format", required_argument, NULL, 'f'}, {"match", required_argument, NULL, 'm'},
        {"lib", required_argument, NULL, 'l'},    {"shard", required_argument, NULL, 's'},
        {"level", required_argument, NULL, 'e'},  {"seed", required_argument, NULL, 'r'},
        {"help", no_argument, NULL, 'h'},         {0}};
    for (int option = 0; (option = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
        if (option == 'h') {
            options->help = true;
        } else if (option == 'm' || option == 'l') {
            kb_strings_add(option == 'm' ? &options->globs : &options->libraries, optarg);
        } else if (option == 's') {
            if (!kb_shard_parse(optarg, &options->shard, error)) {
                kb_error_prefix(error, "--shard");
                return false;
            }
        } else if (option == 'e' || option == 'r') {
            if (!parse_sweep(option == 'e', optarg, options, error)) {
                return false;
            }
        } else if (option != 'f') {
            return kb_getopt_error(option, argv, error);
        } else if (!parse_format(optarg, options, error)) {
            return false;
        }
    }
    options->arguments = argv + optind;
    options->argument_count = argc - optind;
    return true;
}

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

static void print_cases(const list_options *options, const kb_cases *cases) {
    kb_json_writer json = {0};
    if (options->json) {
        json = start_json();
        kb_put_open(&json, "cases", '[');
    }
    for (size_t i = 0; i < cases->count; i++) {
        char *id = kb_case_id(&cases->items[i]);
        options->json ? put_case(&json, &cases->items[i], id) : (void)puts(id);
        free(id);
    }
    if (options->json) {
        kb_put_close(&json, ']');
        finish_json(&json);
    }
}

static bool add_sweeps(const list_options *options, kb_cases *cases, kb_error *error) {
    const bool all = options->argument_count == 0;
    for (int i = 0; i < (all ? kb_family_count() : options->argument_count); i++) {
        const kb_family *family = all ? kb_family_at(i) : kb_family_named(options->arguments[i]);
        if (!family) {
            return KB_FAIL(
                error, KB_EXIT_USAGE,
                "--level and --seed list edge sweeps, but \"%s\" is no family; a plugin's needs its --lib",
                options->arguments[i]);
        }
        if (!kb_sweep(family, options->level, (uint64_t)options->seed, cases, error)) {
            return false;
        }
    }
    return true;
}

static bool list_cases(const list_options *options, kb_error *error) {
    kb_cases cases = {0};
    kb_strings notes = {0};
    bool ok = kb_libraries_resolve(&options->libraries, error) &&
              (options->libraries.count == 0 || kb_family_count() > kb_builtin_count() ||
               KB_FAIL(error, KB_EXIT_USAGE,
                       "--lib lists variants, so it goes with a family or with no argument, unless it brings "
                       "a family with KB_FAMILIES"));
    ok = ok && (!options->sweeps || add_sweeps(options, &cases, error));
    for (int i = 0; ok && !options->sweeps && i < options->argument_count; i++) {
        ok = kb_spec_load(options->arguments[i], &cases, &notes, error);
    }
    for (size_t i = 0; ok && i < notes.count; i++) {
        kb_note("%s", notes.items[i]);
    }
    ok = ok && kb_cases_keep_matching(&cases, &options->globs, error);
    if (ok) {
        kb_shard shard = options->shard;
        kb_shard_keep(&shard, &cases);
        print_cases(options, &cases);
        kb_shard_free(&shard);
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
static bool add_library_variants(const kb_strings *libraries, cJSON *variants, kb_error *error) {
    kb_pool pool;
    bool ok = kb_pool_open(&pool, NULL, false, error);
    for (size_t i = 0; ok && i < libraries->count; i++) {
        const kb_provider *provider = kb_pool_add_library(&pool, libraries->items[i], error);
        ok = provider != NULL;
        for (size_t j = 0; ok && j < provider->variant_count; j++) {
            const kb_variant_info *variant = &provider->variants[j];
            cJSON_AddItemToArray(
                variants, kb_listed_variant(variant->family, variant->name, variant->isa, provider->library));
        }
    }
    kb_pool_close(&pool);
    return ok;
}

static void print_families(const list_options *options, const cJSON *variants) {
    bool overview = options->argument_count == 0;
    cJSON *families = kb_must(cJSON_CreateArray()), *configs = kb_must(cJSON_CreateArray());
    for (int i = 0; i < (overview ? kb_family_count() : options->argument_count); i++) {
        kb_list_family(families, overview ? kb_family_at(i) : kb_family_named(options->arguments[i]),
                       variants);
    }
    if (overview) {
        kb_list_configs(configs);
    }
    if (options->json) {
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

static bool list_families(const list_options *options, kb_error *error) {
    if (options->globs.count > 0 || options->shard.count > 0) {
        return KB_FAIL(error, KB_EXIT_USAGE, "%s selects cases, so it needs a SPEC or --level",
                       options->globs.count ? "--match" : "--shard");
    }
    cJSON *variants = kb_must(cJSON_CreateArray());
    add_builtin_variants(variants);
    bool ok = options->libraries.count == 0 || add_library_variants(&options->libraries, variants, error);
    if (ok) {
        print_families(options, variants);
    }
    cJSON_Delete(variants);
    return ok;
}

/* A family wins over a file of its name, which is more likely a program than a spec. */
static bool names_only_families(const list_options *options) {
    for (int i = 0; i < options->argument_count; i++) {
        if (!kb_family_named(options->arguments[i])) {
            return false;
        }
    }
    return true;
}

kb_exit kb_command_list(int argc, char **argv, kb_error *error) {
    list_options options = {.level = KB_LEVEL_NORMAL, .seed = KB_DEFAULT_SEED};
    bool ok = parse_options(argc, argv, &options, error);
    if (ok && options.help) {
        fputs(help, stdout);
    } else if (ok) {
        ok = kb_import_families(&options.libraries, NULL, error) &&
             (!options.sweeps && names_only_families(&options) ? list_families(&options, error)
                                                               : list_cases(&options, error));
    }
    kb_strings_free(&options.globs);
    kb_strings_free(&options.libraries);
    return ok ? KB_EXIT_OK : error->exit;
}
