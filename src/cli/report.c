#include <getopt.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/getopt_error.h"
#include "report/output.h"
#include "report/stored.h"

static const char help[] =
    "Usage: kbench report REPORT.json... [OPTION...]\n"
    "\n"
    "Renders stored reports and comparisons. \"-\" is standard input. The exit code says whether\n"
    "that worked, not whether the kernels in them passed.\n"
    "\n"
    "  --format F      what standard output gets: table (default), json, csv, md, html, junit, gbench\n"
    "  -o FILE         also write a file, repeatable: .json, .html, .csv, .md or .xml (JUnit)\n"
    "  --repetitions   with gbench, a row per timing sample instead of one per case and variant\n"
    "  -h, --help      show this text\n"
    "\n"
    "Examples:\n"
    "  kbench report gate.json --format md >> \"$GITHUB_STEP_SUMMARY\"\n"
    "  kbench report run.json -o run.html -o junit.xml\n";

typedef struct report_options {
    const char *format;
    kb_strings outputs;
    bool repetitions, help;
} report_options;

static bool parse_options(int argc, char **argv, report_options *options, kb_error *error) {
    static const struct option known[] = {{"format", required_argument, NULL, 'F'},
                                          {"output", required_argument, NULL, 'o'},
                                          {"repetitions", no_argument, NULL, 'R'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    for (int option = 0; (option = getopt_long(argc, argv, ":ho:", known, NULL)) != -1;) {
        switch (option) {
        case 'F':
            options->format = optarg;
            break;
        case 'o':
            kb_strings_add(&options->outputs, optarg);
            break;
        case 'R':
            options->repetitions = true;
            break;
        case 'h':
            options->help = true;
            return true;
        default:
            return kb_getopt_error(option, argv, error);
        }
    }
    if (options->repetitions && strcasecmp(options->format, "gbench") != 0) {
        return KB_FAIL(error, KB_EXIT_USAGE, "--repetitions needs --format gbench");
    }
    return optind < argc ||
           KB_FAIL(error, KB_EXIT_USAGE, "report needs a REPORT.json; see kbench report --help");
}

static bool render(char *const *paths, int path_count, const report_options *options, kb_error *error) {
    kb_stored stored = {0};
    bool done = true;
    for (int i = 0; done && i < path_count; i++) {
        done = kb_stored_load(paths[i], &stored, error);
    }
    kb_documents documents = kb_stored_documents(&stored);
    documents.repetitions = options->repetitions;
    kb_content content =
        (stored.report_count ? KB_REPORTS : 0) | (stored.comparison_count ? KB_COMPARISONS : 0);
    done = done && kb_outputs_try_for(content, options->format, &options->outputs, error) &&
           kb_outputs_write_documents(&documents, options->format, &options->outputs, error);
    kb_stored_free(&stored);
    return done;
}

kb_exit kb_command_report(int argc, char **argv, kb_error *error) {
    report_options options = {.format = "table"};
    bool done = parse_options(argc, argv, &options, error);
    if (done && options.help) {
        fputs(help, stdout);
    } else if (done) {
        done = render(argv + optind, argc - optind, &options, error);
    }
    kb_strings_free(&options.outputs);
    return done ? KB_EXIT_OK : error->exit;
}
