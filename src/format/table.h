/* Tables on a page. On a terminal they are fitted to its width. */
#ifndef KB_FORMAT_TABLE_H
#define KB_FORMAT_TABLE_H

#include "format/page.h"

enum {
    KB_MAX_COLUMNS = 13
};

typedef struct kb_column {
    const char *title;
    bool numeric;
    /* Where the table is too wide. Text that still doesn't fit is wrapped. */
    int spare;  /* above 0, the column is left out unless the page is verbose; the highest go first */
    bool heads; /* before any of that, its cells become lines above their rows */
} kb_column;

typedef struct kb_row {
    char *group; /* names this row and those after it: a line of its own on a terminal, else a column */
    char *cells[KB_MAX_COLUMNS];
    kb_tone tones[KB_MAX_COLUMNS];
    char *note;      /* free text after the last cell */
    bool note_below; /* on a terminal, even if it would fit */
    char *footer;    /* on the group that this row ends */
} kb_row;

/* Columns with nothing in them are left out. */
typedef struct kb_table {
    const kb_column *columns;
    size_t column_count;
    const char *group_title, *note_title;
    kb_row *rows;
    size_t row_count;
} kb_table;

/* The row is valid until the next one is added. The table frees its strings. */
kb_row *kb_table_add_row(kb_table *table);
/* Copies `text`. NULL and "" leave the cell empty. */
void kb_row_set(kb_row *row, size_t column, kb_tone tone, const char *text);
/* 0 leaves the cell empty, unless `always`. */
void kb_row_set_count(kb_row *row, size_t column, kb_tone tone, size_t count, bool always);
/* Writes the table, if it has rows, and frees it. */
void kb_table_finish(kb_table *table, kb_page *page);

#endif
