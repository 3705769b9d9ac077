/* Text for people, laid out for a terminal or as Markdown. Whatever is passed in is shown as plain text. */
#ifndef KB_FORMAT_PAGE_H
#define KB_FORMAT_PAGE_H

#include "base/text.h"

typedef enum kb_tone {
    KB_TONE_PLAIN,
    KB_TONE_STRONG,
    KB_TONE_FAINT,
    KB_TONE_GOOD,
    KB_TONE_WARN,
    KB_TONE_BAD,
} kb_tone;

typedef struct kb_page {
    FILE *out;
    bool markdown, colour;
    bool started;
    int most_columns; /* or 0 */
} kb_page;

/* Whether `stream` is a terminal that understands escape sequences. */
bool kb_is_terminal(FILE *stream);

kb_page kb_page_start(FILE *out, bool markdown);
/* $COLUMNS, or the terminal's, or KB_USUAL_COLUMNS; within `most_columns`. */
int kb_page_width(const kb_page *page);
/* A line, whose `lead` is trusted. Unless it is Markdown it is wrapped, as are all those below. */
void kb_page_wrap(kb_page *page, const char *lead, int indent, kb_tone tone, const char *text);
/* Sets what follows apart from what came before. */
void kb_page_gap(kb_page *page);
void kb_page_heading(kb_page *page, const char *format, ...) KB_PRINTF(2);
void kb_page_line(kb_page *page, kb_tone tone, const char *format, ...) KB_PRINTF(3);
/* An entry of a list, and the lines that belong to it. Code is to be pasted, so it is never wrapped. */
void kb_page_item(kb_page *page, kb_tone tone, const char *format, ...) KB_PRINTF(3);
void kb_page_detail(kb_page *page, const char *format, ...) KB_PRINTF(2);
void kb_page_code(kb_page *page, const kb_strings *lines);

/* Writes text within a line. */
void kb_page_text(kb_page *page, kb_tone tone, const char *text);

enum {
    KB_USUAL_COLUMNS = 80, /* of a screen */
    KB_MAX_COLUMNS = 13    /* of a table */
};

typedef struct kb_column {
    const char *title;
    bool numeric;
} kb_column;

typedef struct kb_row {
    char *group; /* names this row and those after it: a line of its own on a terminal, else a column */
    char *cells[KB_MAX_COLUMNS];
    kb_tone tones[KB_MAX_COLUMNS];
    char *note;      /* free text after the last cell */
    bool note_below; /* on a terminal, for a row that is long already */
} kb_row;

/* Columns with nothing in them are left out. */
typedef struct kb_table {
    const kb_column *columns;
    size_t column_count;
    const char *group_title;
    kb_row *rows;
    size_t row_count;
} kb_table;

/* The row is valid until the next one is added. The table frees its `group` and `note`. */
kb_row *kb_table_add_row(kb_table *table);
/* Copies `text`. NULL and "" leave the cell empty. */
void kb_row_set(kb_row *row, size_t column, kb_tone tone, const char *text);
/* 0 leaves the cell empty, unless `always`. */
void kb_row_set_count(kb_row *row, size_t column, kb_tone tone, size_t count, bool always);
/* Writes the table, if it has rows, and frees it. */
void kb_table_finish(kb_table *table, kb_page *page);

#endif
