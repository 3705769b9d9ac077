/* Strings. Every function that returns `char *` allocates it, and the caller frees it. */
#ifndef KB_BASE_TEXT_H
#define KB_BASE_TEXT_H

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include "base/error.h"

/* NULL stays NULL. */
char *kb_copy(const char *text);
char *kb_format(const char *format, ...) KB_PRINTF(1);
char *kb_vformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* Builds a string by printing to `stream`. It must not move between open and close. */
typedef struct kb_text {
    FILE *stream;
    char *data;
    size_t length;
} kb_text;

FILE *kb_text_open(kb_text *text);
char *kb_text_close(kb_text *text);

/* Valid UTF-8, with U+FFFD for each byte that isn't. */
char *kb_valid_utf8(const char *text);
/* Valid UTF-8 that a terminal and a CI system's log show, and don't obey: controls (\x1b), marks that reorder
 * or break a line (\u202e), and the first character of a command such as "::error" are spelled out. */
char *kb_printable(const char *text);
/* The same, keeping newlines and tabs. It is safe for pieces of a stream too. */
char *kb_printable_lines(const char *text);
/* The inside of a JSON string, as safe, which reads back as the valid UTF-8. */
char *kb_json_escaped(const char *text);
/* One word for a POSIX shell, quoted only where it has to be. */
char *kb_shell_word(const char *text);
/* A glob that matches just this text. */
char *kb_glob_escaped(const char *text);
/* "512 B", "1.5 GiB" */
char *kb_format_bytes(double bytes);

/* How many characters UTF-8 text has; 0 for NULL. */
int kb_text_width(const char *text);

/* Where the last `count` lines start. */
const char *kb_last_lines(const char *text, size_t count);

/* "" for 1, else "s". */
const char *kb_plural(double count);

typedef struct kb_strings {
    char **items;
    size_t count;
} kb_strings;

/* Both copy `text`. */
void kb_strings_add(kb_strings *list, const char *text);
void kb_strings_add_once(kb_strings *list, const char *text);
/* Adds each non-empty piece of `text` between any of `separators`. */
void kb_strings_split(kb_strings *list, const char *text, const char *separators);
bool kb_strings_contain(const kb_strings *list, const char *text);
char *kb_strings_join(const kb_strings *list, const char *separator);
void kb_strings_free(kb_strings *list);

#endif
