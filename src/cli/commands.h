/* One function per command. Each gets the arguments from its own name on, and returns the exit code.
 * If it leaves a message in `error`, main prints that. */
#ifndef KB_CLI_COMMANDS_H
#define KB_CLI_COMMANDS_H

#include "base/error.h"

kb_exit kb_command_run(int argc, char **argv, kb_error *error);
kb_exit kb_command_check(int argc, char **argv, kb_error *error);
kb_exit kb_command_ab(int argc, char **argv, kb_error *error);
kb_exit kb_command_compare(int argc, char **argv, kb_error *error);
kb_exit kb_command_report(int argc, char **argv, kb_error *error);
kb_exit kb_command_list(int argc, char **argv, kb_error *error);
kb_exit kb_command_info(int argc, char **argv, kb_error *error);
kb_exit kb_command_schema(int argc, char **argv, kb_error *error);
kb_exit kb_command_worker(int argc, char **argv, kb_error *error);

#endif
