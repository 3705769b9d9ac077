/* The width that text has, and breaking it into lines. */
#ifndef KB_BASE_SCREEN_H
#define KB_BASE_SCREEN_H

#include "base/text.h"

enum {
    KB_USUAL_COLUMNS = 80
};

/* Whether `stream` is a terminal that understands escape sequences. */
bool kb_is_terminal(FILE *stream);
/* $COLUMNS, or the terminal's, or KB_USUAL_COLUMNS. */
int kb_screen_columns(FILE *stream);

/* The next line of `*text`, allocated, which then points to the one after. */
char *kb_take_line(const char **text, int columns);

#endif
