/* kbench schema: prints a JSON Schema. */
#include "spec/schema.h"

#include "base/json.h"
#include "base/words.h"
#include "cli/commands.h"
#include "cli/getopt_error.h"
#include "registry.h"
#include "run/imports.h"
#include "supervisor/library_name.h"

static const char help[] =
    "Usage: kbench schema KIND [OPTION...]\n"
    "\n"
    "Prints the JSON Schema (draft 7) of one kind of file, for editors and validators.\n"
    "\n"
    "  spec         what run, check and ab read: every family's fields, with their help\n"
    "  report       what run and check write\n"
    "  comparison   what ab and compare write; one schema covers both, and lists of them\n"
    "  accept       what --accept reads\n"
    "\n"
    "  --lib [LABEL=]PATH   with spec, also the families that a plugin brings; repeatable\n"
    "  -h, --help           show this help\n";

typedef enum schema_kind {
    SPEC,
    REPORT,
    COMPARISON,
    ACCEPT
} schema_kind;

static const char *const kinds[] = {"spec", "report", "comparison", "accept", NULL};

typedef struct schema_options {
    bool help;
    int kind;
    kb_strings libraries;
} schema_options;

static bool parse_options(int argc, char **argv, schema_options *options, kb_error *error) {
    static const struct option known[] = {
        {"lib", required_argument, NULL, 'l'}, {"help", no_argument, NULL, 'h'}, {0}};
    for (int option = 0; (option = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
        if (option != 'l') {
            options->help = option == 'h';
            return options->help || kb_getopt_error(option, argv, error);
        }
        kb_strings_add(&options->libraries, optarg);
    }
    if (argc - optind != 1) {
        return KB_FAIL(error, KB_EXIT_USAGE, "schema takes one of spec, report, comparison and accept");
    }
    options->kind = kb_word_index(argv[optind], kinds);
    if (options->kind < 0) {
        return kb_fail_unknown_word(error, "schema", argv[optind], kinds);
    }
    return options->kind == SPEC || options->libraries.count == 0 ||
           KB_FAIL(error, KB_EXIT_USAGE, "--lib goes with spec: the other schemas hold for any family");
}

/* A schema that quietly lacked the user's family would mark all of its problems as wrong. */
static bool import_families(const kb_strings *libraries, kb_error *error) {
    return kb_libraries_resolve(libraries, error) && kb_import_families(libraries, NULL, error) &&
           (libraries->count == 0 || kb_family_count() > kb_builtin_count() ||
            KB_FAIL(error, KB_EXIT_USAGE, "library %s brings no family, so it adds nothing to the schema",
                    libraries->items[0]));
}

static void print_spec_schema(void) {
    cJSON *schema = kb_spec_schema();
    /* One line a field. */
    kb_json_writer json = {.out = stdout, .line_depth = 4};
    kb_put_tree(&json, NULL, schema);
    putchar('\n');
    cJSON_Delete(schema);
}

kb_exit kb_command_schema(int argc, char **argv, kb_error *error) {
    schema_options options = {0};
    const bool ready = parse_options(argc, argv, &options, error) &&
                       (options.help || import_families(&options.libraries, error));
    kb_strings_free(&options.libraries);
    if (!ready) {
        return error->exit;
    }
    if (options.help) {
        fputs(help, stdout);
    } else if (options.kind == SPEC) {
        print_spec_schema();
    } else {
        fputs(kb_schema_text(options.kind == ACCEPT ? "accept.schema" : "report.schema"), stdout);
    }
    return KB_EXIT_OK;
}
