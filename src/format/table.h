/* A table on a page. Columns with nothing in them are left out. */
#ifndef KB_FORMAT_TABLE_H
#define KB_FORMAT_TABLE_H

#include "format/page.h"

enum {
    KB_MAX_COLUMNS = 13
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
