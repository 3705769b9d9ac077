/* A command's --help, wrapped to the terminal. */
#include <stdlib.h>
#include <string.h>

#include "cli/options.h"
#include "format/page.h"

enum {
    FORM_COLUMNS = 23
};

/* What an option's help goes on with, from the table of formats. Allocated. */
static char *formats_for(const kb_command *command, const kb_option *option) {
    if (option->member == KB_AT(plan.outputs.format) || option->member == KB_AT(repetitions)) {
        return kb_format_names(option->value ? command->writes : KB_REPETITIONS);
    }
    return option->member == KB_AT(plan.outputs.paths) ? kb_format_extensions(command->writes) : kb_copy("");
}

/* Each line is a paragraph. One that is indented is an example, or an entry of a list. */
static void print_text(kb_page *page, const char *text) {
    char *lines = kb_copy(text);
    for (char *rest = lines; rest && *rest;) {
        const char *line = strsep(&rest, "\n");
        kb_page_wrap(page, "", *line == ' ' ? 6 : 0, KB_TONE_PLAIN, line);
    }
    free(lines);
}

static void print_option(kb_page *page, const kb_command *command, const kb_option *option) {
    const char letter[] = {'-', kb_option_letter(option), ',', ' ', '\0'};
    char *form =
        kb_format("%s--%s %s", letter[1] ? letter : "", option->name, option->value ? option->value : "");
    char *formats = formats_for(command, option);
    char *lead = kb_format("  %-*s  ", FORM_COLUMNS, form), *help = kb_format("%s%s", option->help, formats);
    kb_page_wrap(page, lead, FORM_COLUMNS + 4, KB_TONE_PLAIN, help);
    free(help);
    free(lead);
    free(formats);
    free(form);
}

void kb_command_help(const kb_command *command) {
    kb_page page = kb_page_start(stdout, false);
    const char *heading = "\nOptions (defaults in brackets):\n";
    print_text(&page, command->usage);
    for (const kb_option *option = kb_option_table; option->name; option++) {
        if (kb_command_takes(command->name, option)) {
            fputs(heading, stdout);
            heading = "";
            print_option(&page, command, option);
        }
    }
    if (command->epilogue) {
        putchar('\n');
        print_text(&page, command->epilogue);
    }
}
