#include "cli/commands.h"
#include "cli/options.h"
#include "run/runner.h"

static const kb_plan_command run = {
    .defaults = {.mode = KB_MODE_RUN, .settings = {.time = 0.1, .slice = KB_DEFAULT_SLICE}},
    .usage = "Usage: kbench run [SPEC...] [OPTION...]\n"
             "\n"
             "Checks and times every case on every variant. Without -o, JSON and HTML go under results/.\n"
             "SPEC is a JSON file, - for standard input, a shipped config's name, or one inline case.\n"
             "With no SPEC, it surveys this machine.\n"
             "\n"
             "  kbench run smoke\n"
             "  kbench run gemm:m=128,n=768,k=768 --lib libopenblas.so.0 --baseline openblas\n",
    .carry_out = kb_run_cases,
};

kb_exit kb_command_run(int argc, char **argv, kb_error *error) {
    return kb_run_plan_command(&run, argc, argv, error);
}
