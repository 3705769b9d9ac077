#ifndef KB_CLI_GETOPT_ERROR_H
#define KB_CLI_GETOPT_ERROR_H

#include <getopt.h>
#include <string.h>

#include "base/error.h"

/* Explains the ':' or '?' that getopt_long has just returned, and returns false. */
static inline bool kb_getopt_error(int option, char *const *argv, kb_error *error) {
    const char *word = argv[optind - 1], letter[] = {'-', (char)optopt, '\0'};
    if (option == ':') {
        return KB_FAIL(error, KB_EXIT_USAGE, "%s needs a value", word);
    }
    bool is_long = !optopt || (strncmp(word, "--", 2) == 0 && strchr(word, '='));
    return KB_FAIL(error, KB_EXIT_USAGE, "unknown option %s; see kbench %s --help", is_long ? word : letter,
                   argv[0]);
}

#endif
