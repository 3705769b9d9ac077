#include <getopt.h>
#include <string.h>

#include "analysis/join.h"
#include "analysis/machines.h"
#include "analysis/outcome.h"
#include "base/files.h"
#include "cli/commands.h"
#include "cli/getopt_error.h"
#include "model/stored.h"
#include "run/output.h"

static const char help[] =
    "Usage: kbench report REPORT.json... [OPTION...]\n"
    "\n"
    "Renders stored reports and comparisons, joins the shards of a run, and sets reports of several\n"
    "machines side by side. \"-\" is standard input. Without --exit-code, the exit code says whether\n"
    "that worked, not whether the kernels in them passed.\n"
    "\n"
    "  --format F      what standard output gets: table (default), json, csv, md, html, junit, gbench\n"
    "  -o FILE         also write a file, repeatable: .json, .html, .csv, .md or .xml (JUnit)\n"
    "  --repetitions   with gbench, a row per timing sample instead of one per case and variant\n"
    "  --machines      in a table, Markdown or CSV, only the machines side by side\n"
    "  --exit-code     exit as the unsharded run would have, and with 3 if it is incomplete\n"
    "  --allow-different-cpu     join shards even if they ran on unlike machines\n"
    "  --allow-different-build   join shards even if they ran different builds or libraries\n"
    "  -h, --help      show this text\n"
    "\n"
    "Examples:\n"
    "  kbench report gate.json --format md >> \"$GITHUB_STEP_SUMMARY\"\n"
    "  kbench report shard-*.json -o joined.json --exit-code\n"
    "  kbench report epyc.json graviton.json --machines\n"
    "  kbench report run.json -o run.html -o junit.xml\n";

typedef struct report_options {
    const char *format;
    kb_strings outputs;
    kb_joining joining;
    bool repetitions, only_machines, exit_code, help;
} report_options;

static bool parse_options(int argc, char **argv, report_options *options, kb_error *error) {
    static const struct option known[] = {{"format", required_argument, NULL, 'F'},
                                          {"output", required_argument, NULL, 'o'},
                                          {"repetitions", no_argument, NULL, 'R'},
                                          {"machines", no_argument, NULL, 'M'},
                                          {"exit-code", no_argument, NULL, 'E'},
                                          {"allow-different-cpu", no_argument, NULL, 'C'},
                                          {"allow-different-build", no_argument, NULL, 'B'},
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
        case 'M':
            options->only_machines = true;
            break;
        case 'E':
            options->exit_code = true;
            break;
        case 'C':
        case 'B':
            options->joining.allowed[option == 'C' ? KB_ASPECT_MACHINE : KB_ASPECT_BUILD] = true;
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

static bool has_machines(const kb_documents *documents, kb_error *error) {
    cJSON *machines = kb_machines_json(documents->reports, documents->report_count);
    const bool found = machines != NULL;
    cJSON_Delete(machines);
    return found ||
           KB_FAIL(error, KB_EXIT_USAGE, "--machines needs reports of two runs that timed a case in common");
}

/* The notes come last, where a long table doesn't hide them. */
static kb_exit render(const kb_stored *stored, const report_options *options, kb_error *error) {
    const kb_joining *joining = &options->joining;
    kb_documents documents = kb_stored_documents(stored);
    documents.repetitions = options->repetitions;
    documents.only_machines = options->only_machines;
    kb_content content =
        (stored->report_count ? KB_REPORTS : 0) | (stored->comparison_count ? KB_COMPARISONS : 0);
    const bool done = (!options->only_machines || has_machines(&documents, error)) &&
                      kb_outputs_try_for(content, options->format, &options->outputs, error) &&
                      kb_outputs_write_documents(&documents, options->format, &options->outputs, error);
    for (size_t i = 0; i < joining->notes.count; i++) {
        kb_note("%s", joining->notes.items[i]);
    }
    if (joining->idle) {
        kb_note("%s", joining->idle);
    }
    if (!done || !options->exit_code) {
        return done ? KB_EXIT_OK : error->exit;
    }
    return kb_exit_worst(kb_documents_exit(&documents, error), joining->idle ? KB_EXIT_USAGE : KB_EXIT_OK);
}

static kb_exit load_and_render(char *const *paths, int path_count, report_options *options, kb_error *error) {
    kb_stored stored = {0};
    bool loaded = true;
    for (int i = 0; loaded && i < path_count; i++) {
        kb_inputs_add(paths[i]);
        loaded = kb_stored_load(paths[i], &stored, error);
    }
    if (loaded) {
        kb_join(&stored, &options->joining);
    }
    const kb_exit exit = loaded ? render(&stored, options, error) : error->exit;
    kb_stored_free(&stored);
    return exit;
}

kb_exit kb_command_report(int argc, char **argv, kb_error *error) {
    report_options options = {.format = "table"};
    kb_exit exit = KB_EXIT_OK;
    if (!parse_options(argc, argv, &options, error)) {
        exit = error->exit;
    } else if (options.help) {
        fputs(help, stdout);
    } else {
        exit = load_and_render(argv + optind, argc - optind, &options, error);
    }
    kb_joining_free(&options.joining);
    kb_strings_free(&options.outputs);
    return exit;
}
