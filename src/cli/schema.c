/* kbench schema: prints a JSON Schema. */
#include "schema/schema.h"

#include "cli/commands.h"
#include "cli/getopt_error.h"
#include "report/json_writer.h"
#include "spec/words.h"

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
} schema_options;

static bool parse_options(int argc, char **argv, schema_options *options, kb_error *error) {
    static const struct option known[] = {{"help", no_argument, NULL, 'h'}, {0}};
    for (int option = 0; (option = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
        if (option != 'h') {
            return kb_getopt_error(option, argv, error);
        }
        options->help = true;
        return true;
    }
    if (argc - optind != 1) {
        return KB_FAIL(error, KB_EXIT_USAGE, "schema takes one of spec, report, comparison and accept");
    }
    options->kind = kb_word_index(argv[optind], kinds);
    return options->kind >= 0 || kb_fail_unknown_word(error, "schema", argv[optind], kinds);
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
    if (!parse_options(argc, argv, &options, error)) {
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
