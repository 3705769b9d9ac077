#include "cli/command.h"
static kb_exit check(kb_options *options, kb_error *error) {
    return kb_plan_load(&options->plan, error) ? kb_run_cases(&options->plan, error) : error->exit;
}

const kb_command kb_command_check = {
    .name = "check",
    .summary = "check without timing; a family's name is its edge sweep",
    .usage = "Usage: kbench check [SPEC or FAMILY...] [OPTION...]\n"
             "\n"
             "Checks every case on every variant, without timing, and shrinks each failure to a small case. "
             "SPEC is a JSON file, - for standard input, a shipped config's name, or one inline case. "
             "A family's name stands for its edge sweep. With neither, every family is swept.\n"
             "\n"
             "  kbench check gelu --lib my.c --call 'my_gelu(x, y, n)' --where form=tanh\n"
             "  kbench check gemm --lib ./mine.so --variant 'mine*'\n"
             "  kbench check gemm:m=7,n=19,k=5,beta=1\n",
    .epilogue = KB_EXIT_CODES_HELP,
    .defaults = {.plan = {.mode = KB_MODE_CHECK}},
    .run = check,
};
