#include "ci/record.h"
#include "cli/command.h"

static kb_exit history(kb_options *options, kb_error *error) {
    if (options->plan.specs.count == 0) {
        kb_error_set(error, KB_EXIT_USAGE, "history needs the DIR of kbench gate --record");
        return error->exit;
    }
    return kb_history(&options->plan, &options->ci, error);
}

const kb_command kb_command_history = {
    .name = "history",
    .summary = "show the trend of recorded gates, and fail on drift",
    .usage =
        "Usage: kbench history DIR... [OPTION...]\n"
        "\n"
        "Joins the runs of `kbench gate --record DIR` into a trend for each case and variant, and shows its "
        "steps and its creep: slowdowns that each passed the gate.\n"
        "\n"
        "  kbench history runs -o trend.html\n"
        "  kbench history runs --since v1.0 --threshold 5\n",
    .epilogue =
        "Exit: 0 passed, or no --threshold; 1 something drifted past it; 2 bad usage or input; 3 something "
        "may have, or the runs leave a gap.\n",
    .writes = KB_HISTORY,
    .run = history,
};
