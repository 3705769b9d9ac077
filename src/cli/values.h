/* The kinds of value that an option may have. */
#ifndef KB_CLI_VALUES_H
#define KB_CLI_VALUES_H

#include "base/error.h"

/* Reads an option's text into its member of kb_options. */
typedef bool kb_value_reader(const char *text, void *member, kb_error *error);

kb_value_reader kb_read_flag, kb_read_text, kb_read_command_line, kb_read_repeated, kb_read_list,
    kb_read_clauses, kb_read_allowances, kb_read_is_finite, kb_read_seconds, kb_read_percent,
    kb_read_percent_or_0, kb_read_is_json, kb_read_accept_file, kb_read_shard, kb_read_target, kb_read_size,
    kb_read_seed, kb_read_level, kb_read_checks, kb_read_length, kb_read_tokens, kb_read_weights,
    kb_read_programs;

#endif
