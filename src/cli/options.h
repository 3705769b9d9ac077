/* Every command's options: one table gives their parsing and their help. */
#ifndef KB_CLI_OPTIONS_H
#define KB_CLI_OPTIONS_H

#include "cli/command.h"
#include "cli/values.h"

typedef struct kb_option {
    const char *commands;
    const char *name, *value; /* the second is a placeholder, or NULL for a flag */
    kb_value_reader *read;
    size_t member;
    const char *help;
} kb_option;

#define KB_AT(member) offsetof(kb_options, member)

/* Ends with a NULL name. */
extern const kb_option kb_option_table[];

bool kb_command_takes(const char *command, const kb_option *option);
/* Its short form, or 0. */
char kb_option_letter(const kb_option *option);
/* With NULL for a flag. `text` is borrowed. An error starts with the option's name. */
bool kb_option_read(const kb_option *option, const char *text, kb_options *options, kb_error *error);

void kb_command_help(const kb_command *command);

#endif
