#include "cli/commands.h"
#include "cli/options.h"
#include "run/runner.h"

static const kb_plan_command check = {
    .defaults = {.mode = KB_MODE_CHECK},
    .usage = "Usage: kbench check [SPEC or FAMILY...] [OPTION...]\n"
             "\n"
             "Checks every case on every variant, without timing, and shrinks each failure to a small case.\n"
             "SPEC is a JSON file, - for standard input, a shipped config's name, or one inline case.\n"
             "A family's name stands for its edge sweep. With neither, every family is swept.\n"
             "\n"
             "  kbench check gemm --lib ./mine.so --variant 'mine*'\n"
             "  kbench check gemm:m=7,n=19,k=5,beta=1\n",
    .carry_out = kb_run_cases,
};

kb_exit kb_command_check(int argc, char **argv, kb_error *error) {
    return kb_run_plan_command(&check, argc, argv, error);
}
