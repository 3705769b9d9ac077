#include "cli/command.h"
static kb_exit run(kb_options *options, kb_error *error) {
    return kb_plan_load(&options->plan, error) ? kb_run_cases(&options->plan, error) : error->exit;
}

const kb_command kb_command_run = {
    .name = "run",
    .summary = "check and time cases on every variant; alone, survey this machine",
    .usage = "Usage: kbench run [SPEC...] [OPTION...]\n"
             "\n"
             "Checks and times every case on every variant. Without -o, JSON and HTML go under results/. "
             "SPEC is a JSON file, - for standard input, a shipped config's name, or one inline case. "
             "With no SPEC, it surveys this machine on one screen.\n"
             "\n"
             "  kbench run smoke\n"
             "  kbench run 'gemm:m=[1,128],n=768,k=768' --lib libopenblas.so.0\n",
    .epilogue = KB_EXIT_CODES_HELP,
    .defaults = {.plan = {.mode = KB_MODE_RUN, .settings = {.time = 0.1, .slice = KB_DEFAULT_SLICE}}},
    .run = run,
};
