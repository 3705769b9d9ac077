#include "cli/commands.h"
#include "cli/options.h"
#include "run/gate.h"

static const kb_plan_command ab = {
    .defaults = {.mode = KB_MODE_AB, .threshold_percent = 2, .settings = {.slice = KB_DEFAULT_SLICE}},
    .usage =
        "Usage: kbench ab [SPEC...] --old PATH [--new PATH] [OPTION...]\n"
        "\n"
        "Checks two builds or two libraries, races them variant against variant, and fails if the new one\n"
        "is slower, broken or missing something. With no SPEC, it runs the shipped config ci.\n"
        "\n"
        "  kbench ab --old ../base/build/kbench\n"
        "  kbench ab my-cases.json --old base/mine.so --new mine.so -o gate.md\n",
    .carry_out = kb_gate,
};

kb_exit kb_command_ab(int argc, char **argv, kb_error *error) {
    return kb_run_plan_command(&ab, argc, argv, error);
}
