#include <getopt.h>
#include <sys/stat.h>

#include "analysis/accept.h"
#include "analysis/compare.h"
#include "analysis/join.h"
#include "base/files.h"
#include "cli/commands.h"
#include "cli/getopt_error.h"
#include "cli/options.h"
#include "model/stored.h"
#include "run/output.h"

static const char help[] =
    "Usage: kbench compare OLD.json NEW.json [OPTION...]\n"
    "\n"
    "Compares two reports of `kbench run`, case by case and variant by variant. Separate runs drift\n"
    "apart, so this sees only large changes; `kbench ab` races both sides live and sees small ones.\n"
    "\n"
    "  --threshold PERCENT     the change in time that matters (default 10)\n"
    "  --drift PERCENT         how far equal code may differ between the runs (default 5)\n"
    "  --accept FILE           intended changes, which are shown and pass; repeatable\n"
    "  --strict                warnings and `unsure` verdicts fail too\n"
    "  --allow-different-cpu   compare reports from different CPUs anyway\n"
    "  --format F              what standard output gets: table (default), json, csv, md, html, junit\n"
    "  -o FILE                 also write a file, repeatable: .json, .html, .csv, .md or .xml (JUnit)\n"
    "  -h, --help              show this text\n"
    "\n"
    "Exit: 0 passed; 1 something is slower, broken or missing; 2 bad usage or input, or nothing to\n"
    "compare; 3 an unsure verdict looks slower, over half are unsure, or a file can't be written.\n";

typedef struct compare_options {
    const char *format, *old_path, *new_path;
    kb_strings outputs;
    kb_accept_list accepted;
    double threshold_percent, drift_percent;
    bool strict, any_cpu, help;
} compare_options;

static bool parse_percent(const char *option, const char *text, double *percent, kb_error *error) {
    const bool valid = kb_read_percent(text, true, 1e6, percent, error);
    if (!valid) {
        kb_error_prefix(error, "%s", option);
    }
    return valid;
}

static bool take_option(int option, char **argv, compare_options *options, kb_error *error) {
    switch (option) {
    case 'T':
        return parse_percent("--threshold", optarg, &options->threshold_percent, error);
    case 'D':
        return parse_percent("--drift", optarg, &options->drift_percent, error);
    case 'A':
        return kb_accept_load("--accept", optarg, &options->accepted, error);
    case 'S':
        options->strict = true;
        return true;
    case 'C':
        options->any_cpu = true;
        return true;
    case 'F':
        options->format = optarg;
        return true;
    case 'o':
        kb_strings_add(&options->outputs, optarg);
        return true;
    case 'h':
        options->help = true;
        return true;
    default:
        return kb_getopt_error(option, argv, error);
    }
}

static bool parse_options(int argc, char **argv, compare_options *options, kb_error *error) {
    static const struct option known[] = {{"threshold", required_argument, NULL, 'T'},
                                          {"drift", required_argument, NULL, 'D'},
                                          {"accept", required_argument, NULL, 'A'},
                                          {"strict", no_argument, NULL, 'S'},
                                          {"allow-different-cpu", no_argument, NULL, 'C'},
                                          {"format", required_argument, NULL, 'F'},
                                          {"output", required_argument, NULL, 'o'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    for (int option = 0; (option = getopt_long(argc, argv, ":ho:", known, NULL)) != -1;) {
        if (!take_option(option, argv, options, error)) {
            return false;
        }
    }
    if (argc - optind != 2) {
        return options->help ||
               KB_FAIL(error, KB_EXIT_USAGE,
                       "compare takes two reports, OLD.json and NEW.json; see kbench compare --help");
    }
    options->old_path = argv[optind];
    options->new_path = argv[optind + 1];
    return true;
}

static bool same_file(const char *first, const char *second) {
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && S_ISREG(a.st_mode) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool try_outputs(const compare_options *options, kb_error *error) {
    kb_inputs_add(options->old_path);
    kb_inputs_add(options->new_path);
    return kb_outputs_try_for(KB_COMPARISONS, options->format, &options->outputs, error);
}

static bool load_report(const char *path, kb_stored *stored, kb_error *error) {
    if (!kb_stored_load(path, stored, error)) {
        return false;
    }
    /* A single shard stays as it is, so that it can be compared with the same shard of another run. */
    if (stored->report_count > 1) {
        kb_joining joining = {0};
        kb_join(stored, &joining);
        kb_joining_free(&joining);
    }
    if (stored->comparison_count || stored->report_count != 1) {
        return KB_FAIL(error, KB_EXIT_USAGE, "%s holds %s, and compare needs one report of `kbench run`",
                       path, stored->comparison_count ? "a comparison" : "several reports");
    }
    return true;
}

static bool compare_files(const compare_options *options, kb_comparison *comparison, kb_error *error) {
    kb_stored before = {0}, after = {0};
    bool compared = load_report(options->old_path, &before, error) &&
                    load_report(options->new_path, &after, error) && try_outputs(options, error) &&
                    kb_compare_reports((kb_compared_side){options->old_path, before.reports},
                                       (kb_compared_side){options->new_path, after.reports}, options->any_cpu,
                                       comparison, error);
    kb_stored_free(&before);
    kb_stored_free(&after);
    return compared;
}

static kb_exit gate(const compare_options *options, kb_error *error) {
    kb_comparison comparison = kb_comparison_empty(options->threshold_percent, options->strict);
    comparison.drift_percent = options->drift_percent;
    if (same_file(options->old_path, options->new_path)) {
        kb_strings_add(&comparison.warnings, "both sides are the same file");
    }
    bool compared = compare_files(options, &comparison, error);
    kb_accept_apply(&options->accepted, &comparison);
    kb_exit code =
        compared ? kb_outputs_gate(&comparison, options->format, &options->outputs, error) : error->exit;
    kb_comparison_free(&comparison);
    return code;
}

kb_exit kb_command_compare(int argc, char **argv, kb_error *error) {
    compare_options options = {.threshold_percent = 10, .drift_percent = 5};
    kb_exit code = KB_EXIT_OK;
    if (!parse_options(argc, argv, &options, error)) {
        code = error->exit;
    } else if (options.help) {
        fputs(help, stdout);
    } else {
        code = gate(&options, error);
    }
    kb_strings_free(&options.outputs);
    kb_accept_free(&options.accepted);
    return code;
}
