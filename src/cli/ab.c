#include "cli/command.h"
static kb_exit ab(kb_options *options, kb_error *error) {
    return kb_plan_load(&options->plan, error) ? kb_run_ab(&options->plan, error) : error->exit;
}

const kb_command kb_command_ab = {
    .name = "ab",
    .summary = "race two builds or libraries, and fail if the new one is slower",
    .usage =
        "Usage: kbench ab [SPEC...] --old PATH [--new PATH] [OPTION...]\n"
        "\n"
        "Checks two builds or two libraries, races them variant against variant, and fails if the new one "
        "is slower, broken or missing something. With no SPEC, it runs the shipped config ci.\n"
        "\n"
        "  kbench ab --old ../base/build/kbench\n"
        "  kbench ab my-cases.json --old base/mine.so --new mine.so -o gate.md\n",
    .epilogue = KB_EXIT_CODES_HELP,
    .defaults = {.plan = KB_AB_DEFAULTS},
    .writes = KB_COMPARISONS,
    .run = ab,
};
