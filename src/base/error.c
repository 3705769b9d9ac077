#include "base/error.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/screen.h"

void kb_error_set(kb_error *error, kb_exit exit, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error->exit = exit;
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void kb_error_prefix(kb_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *prefix = kb_vformat(format, arguments);
    va_end(arguments);
    const kb_error inner = *error;
    kb_error_set(error, inner.exit, "%s: %s", prefix, inner.message);
    free(prefix);
}

static int precedence(kb_exit exit) {
    static const int ranks[] = {
        [KB_EXIT_OK] = 0, [KB_EXIT_MACHINE] = 1, [KB_EXIT_FAILED] = 2, [KB_EXIT_USAGE] = 3};
    return exit >= KB_EXIT_SIGNAL ? (int)exit : ranks[exit];
}

kb_exit kb_exit_worst(kb_exit first, kb_exit second) {
    return precedence(first) >= precedence(second) ? first : second;
}

void kb_note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = kb_vformat(format, arguments);
    va_end(arguments);
    char *safe = kb_printable_lines(text);
    /* A progress line may be showing. In a log, a message stays on one line, where a search finds it. */
    const bool watched = isatty(STDERR_FILENO);
    const int columns = watched ? kb_screen_columns(stderr) - (int)strlen("kbench: ") : INT_MAX;
    const char *rest = safe, *lead = watched ? "\r\033[Kkbench: " : "kbench: ";
    do {
        char *line = kb_take_line(&rest, columns);
        fprintf(stderr, "%s%s\n", lead, line);
        free(line);
        lead = watched ? "        " : "";
    } while (*rest);
    free(safe);
    free(text);
}
