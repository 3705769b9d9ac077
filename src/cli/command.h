/* A command is a file that defines a kb_command, and a line in main.c. An option is a row in options.c, and a
 * member of kb_options. */
#ifndef KB_CLI_COMMAND_H
#define KB_CLI_COMMAND_H

#include "analysis/accept.h"
#include "ci/project.h"

/* Whatever a command line can say. Single strings point into argv. */
typedef struct kb_options {
    kb_plan plan; /* the options of run, check and ab, which other commands share; `specs` has the operands */
    kb_ci_options ci;
    const char *operand; /* the first */
    cJSON *given;        /* the list of each option's values, by its name */
    cJSON *saved;        /* the file of `gate --init`, which strings may point into too */
    kb_accept_list accepted;
    const char *spec_path; /* list -o */
    double drift_percent;
    bool help, json, any_cpu, any_build, repetitions, only_machines, exit_code, no_limits;
} kb_options;

typedef struct kb_command {
    const char *name;
    const char *summary;          /* its line in `kbench --help`; NULL hides it */
    const char *usage, *epilogue; /* its own help, above the options and below them; a paragraph a line */
    const char *passes_to;        /* the command whose options may follow "--", or NULL */
    kb_content writes;            /* help offers only the formats that can hold this */
    kb_options defaults;
    /* If it leaves a message in `error`, main prints that. */
    kb_exit (*run)(kb_options *options, kb_error *error);
} kb_command;

extern const kb_command kb_command_run, kb_command_check, kb_command_ab, kb_command_gate, kb_command_bisect,
    kb_command_history, kb_command_tune, kb_command_explain, kb_command_compare, kb_command_report,
    kb_command_list, kb_command_info, kb_command_schema, kb_command_worker;

#define KB_AB_DEFAULTS                                                                       \
    {                                                                                        \
        .mode = KB_MODE_AB, .threshold_percent = 2, .settings = {.slice = KB_DEFAULT_SLICE } \
    }

#define KB_EXIT_CODES_HELP \
    "Exit: 0 passed; 1 a kernel or the gate failed; 2 bad usage or input; 3 the machine got in the way.\n"

/* Reads the arguments, from the command's own name on, and runs it or prints its help. Sets `*wrote` if
 * it got as far as writing its outputs. */
kb_exit kb_command_start(const kb_command *command, int argc, char **argv, bool *wrote, kb_error *error);

#endif
