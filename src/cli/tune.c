#include "cli/command.h"
#include "run/advice.h"

static kb_exit tune(kb_options *options, kb_error *error) {
    if (options->plan.specs.count == 0) {
        kb_error_set(error, KB_EXIT_USAGE, "tune needs a spec, or a case such as gemm:m=256,n=256,k=256");
        return error->exit;
    }
    return kb_tune(&options->plan, error);
}

const kb_command kb_command_tune = {
    .name = "tune",
    .summary = "build a source with each choice of macros, and name the fastest",
    .usage = "Usage: kbench tune SPEC... --lib SOURCE -D NAME=A,B... [OPTION...]\n"
             "\n"
             "Builds every combination of the -D lists, checks each on the cases, and races those that pass. "
             "It names the winner or a tie, for each case and overall, after a fresh race to confirm it.\n"
             "\n"
             "  kbench tune cases.json --lib mm.c --call 'matmul(m, n, k, a, b, c)' -D MR=4,6,8\n",
    .epilogue = "Exit: 0 a winner or a tie; 1 all fail their checks; 2 bad usage or input; 3 the machine got "
                "in the way.\n",
    .defaults = {.plan = {.mode = KB_MODE_RUN,
                          .threshold_percent = 2,
                          .settings = {.time = 10, .slice = KB_DEFAULT_SLICE}}},
    .writes = KB_ADVICE,
    .run = tune,
};
