#include "base/screen.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    FEWEST_COLUMNS = 40
};

bool kb_is_terminal(FILE *stream) {
    const char *term = getenv("TERM");
    return isatty(fileno(stream)) && !(term && strcmp(term, "dumb") == 0);
}

int kb_screen_columns(FILE *stream) {
    const char *asked = getenv("COLUMNS");
    struct winsize size = {0};
    long columns = asked ? strtol(asked, NULL, 10) : 0;
    if (columns <= 0) {
        columns =
            ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : KB_USUAL_COLUMNS;
    }
    return (int)(columns < FEWEST_COLUMNS ? FEWEST_COLUMNS : columns < SHRT_MAX ? columns : SHRT_MAX);
}

/* In bytes: up to a space, preferably outside quotes, which may hold a command to paste. A word that is too
 * long for any line, such as an id or a path, breaks after one of its parts. */
static size_t line_length(const char *text, int room) {
    size_t at = strspn(text, " "), space = 0, bare_space = 0, joint = 0;
    room -= (int)at;
    for (bool quoted = false; text[at] && text[at] != '\n'; at++) {
        quoted ^= text[at] == '"';
        space = text[at] == ' ' ? at : space;
        bare_space = text[at] == ' ' && !quoted ? at : bare_space;
        joint = at > 0 && strchr(",/", text[at - 1]) ? at : joint;
        if ((text[at] & 0xc0) != 0x80 && room-- <= 0 && at > 0) {
            return bare_space ? bare_space : space ? space : joint ? joint : at;
        }
    }
    return at;
}

char *kb_take_line(const char **text, int columns) {
    const char *line = *text;
    size_t length = line_length(line, columns);
    *text += length + (line[length] == '\n' ? 1 : strspn(line + length, " "));
    while (**text && length > 1 && line[length - 1] == ' ') {
        length--;
    }
    return kb_format("%.*s", (int)length, line);
}
