#include <sys/stat.h>

#include "analysis/accept.h"
#include "analysis/compare.h"
#include "analysis/join.h"
#include "base/files.h"
#include "cli/command.h"
#include "model/stored.h"
#include "run/output.h"

static bool same_file(const char *first, const char *second) {
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && S_ISREG(a.st_mode) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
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

static bool compare_files(const kb_options *options, kb_comparison *comparison, kb_error *error) {
    const char *old_path = options->plan.specs.items[0], *new_path = options->plan.specs.items[1];
    if (same_file(old_path, new_path)) {
        kb_strings_add(&comparison->warnings, "both sides are the same file");
    }
    kb_inputs_add(old_path);
    kb_inputs_add(new_path);
    kb_stored before = {0}, after = {0};
    const bool compared =
        load_report(old_path, &before, error) && load_report(new_path, &after, error) &&
        kb_outputs_try(&options->plan.outputs, KB_COMPARISONS, error) &&
        kb_compare_reports((kb_compared_side){old_path, before.reports},
                           (kb_compared_side){new_path, after.reports}, options->any_cpu, comparison, error);
    kb_stored_free(&before);
    kb_stored_free(&after);
    return compared;
}

static kb_exit compare(kb_options *options, kb_error *error) {
    const kb_plan *plan = &options->plan;
    if (plan->specs.count != 2) {
        kb_error_set(error, KB_EXIT_USAGE,
                     "compare takes two reports, OLD.json and NEW.json; see kbench compare --help");
        return error->exit;
    }
    kb_comparison comparison = kb_comparison_empty(plan->threshold_percent, plan->strict);
    comparison.drift_percent = options->drift_percent;
    const bool compared = compare_files(options, &comparison, error);
    kb_accept_apply(&options->accepted, &comparison);
    const kb_exit exit = compared ? kb_outputs_gate(&options->plan.outputs, &comparison, error) : error->exit;
    kb_comparison_free(&comparison);
    return exit;
}

const kb_command kb_command_compare = {
    .name = "compare",
    .summary = "compare two stored reports",
    .usage =
        "Usage: kbench compare OLD.json NEW.json [OPTION...]\n"
        "\n"
        "Compares two reports of `kbench run`, case by case and variant by variant. Separate runs drift "
        "apart, so this sees only large changes; `kbench ab` races both sides live and sees small ones.\n",
    .epilogue =
        "Exit: 0 passed; 1 something is slower, broken or missing; 2 bad usage or input, or nothing to "
        "compare; 3 an unsure verdict looks slower, over half are unsure, or a file can't be written.\n",
    .defaults = {.plan.threshold_percent = 10, .drift_percent = 5},
    .writes = KB_COMPARISONS,
    .run = compare,
};
