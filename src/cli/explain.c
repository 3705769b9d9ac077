#include "cli/command.h"
#include "run/advice.h"

static kb_exit explain(kb_options *options, kb_error *error) {
    if (options->plan.specs.count == 0) {
        kb_error_set(error, KB_EXIT_USAGE, "explain needs a case, such as gemm:m=256,n=256,k=256");
        return error->exit;
    }
    return kb_plan_load(&options->plan, error) ? kb_explain(&options->plan, error) : error->exit;
}

const kb_command kb_command_explain = {
    .name = "explain",
    .summary = "say where a variant's time goes, and what holds it back",
    .usage = "Usage: kbench explain SPEC... [OPTION...]\n"
             "\n"
             "Checks, times and profiles a variant, and shows its hottest loop and what holds it back. "
             "It takes the variants of --lib, or without that, the best built-in one.\n"
             "\n"
             "  kbench explain gemm:m=256,n=256,k=256 --lib mm.c --call 'matmul(m, n, k, a, b, c)'\n"
             "  kbench explain softmax:rows=64,cols=1000 --variant avx2\n",
    .epilogue = KB_EXIT_CODES_HELP,
    .defaults = {.plan = {.mode = KB_MODE_RUN, .settings = {.time = 1, .slice = KB_DEFAULT_SLICE}}},
    .writes = KB_ADVICE,
    .run = explain,
};
