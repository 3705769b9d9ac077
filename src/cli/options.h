/* The options of `run`, `check` and `ab`: one table gives their parsing and their help. */
#ifndef KB_CLI_OPTIONS_H
#define KB_CLI_OPTIONS_H

#include "run/plan.h"

typedef struct kb_plan_command {
    kb_plan defaults;
    const char *usage; /* the help text above the options */
    kb_exit (*carry_out)(kb_plan *plan, kb_error *error);
} kb_plan_command;

/* Reads the command line into a plan and carries it out, or prints the help. */
kb_exit kb_run_plan_command(const kb_plan_command *command, int argc, char **argv, kb_error *error);

/* Reads "5" or "5%", up to `most`. 0 is refused unless `zero`. */
bool kb_read_percent(const char *text, bool zero, double most, double *percent, kb_error *error);

#endif
