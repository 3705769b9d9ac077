#include "format/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/screen.h"

enum {
    LEAST_TEXT_COLUMNS = 12
};

typedef struct layout {
    int widths[KB_MAX_COLUMNS]; /* 0 for a column that is left out */
    bool groups, notes;
} layout;

kb_row *kb_table_add_row(kb_table *table) {
    KB_APPEND(table->rows, table->row_count, (kb_row){0});
    return &table->rows[table->row_count - 1];
}

void kb_row_set(kb_row *row, size_t column, kb_tone tone, const char *text) {
    if (text && *text) {
        row->cells[column] = kb_printable(text);
        row->tones[column] = tone;
    }
}

void kb_row_set_count(kb_row *row, size_t column, kb_tone tone, size_t count, bool always) {
    if (count || always) {
        row->cells[column] = kb_format("%zu", count);
        row->tones[column] = count ? tone : KB_TONE_PLAIN;
    }
}

static layout measure(const kb_table *table) {
    layout sizes = {0};
    for (size_t i = 0; i < table->row_count; i++) {
        const kb_row *row = &table->rows[i];
        sizes.groups |= row->group != NULL;
        sizes.notes |= row->note || row->footer;
        for (size_t c = 0; c < table->column_count; c++) {
            int width = kb_text_width(row->cells[c]);
            sizes.widths[c] = width > sizes.widths[c] ? width : sizes.widths[c];
        }
    }
    for (size_t c = 0; c < table->column_count; c++) {
        int title = kb_text_width(table->columns[c].title);
        sizes.widths[c] = sizes.widths[c] && title > sizes.widths[c] ? title : sizes.widths[c];
    }
    return sizes;
}

static int total_width(const kb_table *table, const layout *sizes) {
    int total = 0;
    for (size_t c = 0; c < table->column_count; c++) {
        total += sizes->widths[c] ? 2 + sizes->widths[c] : 0;
    }
    return total;
}

/* Rows in a run under one heading share it. */
static void make_headings(kb_table *table, layout *sizes, size_t column) {
    for (kb_row *row = table->rows; row < table->rows + table->row_count; row++) {
        const char *cell = row->cells[column], *before = row > table->rows ? row[-1].cells[column] : NULL;
        row->group =
            row->group || !cell || (before && strcmp(cell, before) == 0) ? row->group : kb_copy(cell);
    }
    sizes->widths[column] = 0;
}

/* One step towards a narrower table. False if there is none left. */
static bool narrow(kb_table *table, layout *sizes, bool verbose) {
    int spare = 0, *dropped = NULL, *widest = NULL;
    for (size_t c = 0; c < table->column_count; c++) {
        const kb_column *column = &table->columns[c];
        int *width = &sizes->widths[c];
        if (*width && column->heads) {
            make_headings(table, sizes, c);
            return true;
        }
        dropped = *width && column->spare > spare ? width : dropped;
        spare = dropped == width ? column->spare : spare;
        widest = !column->numeric && *width > (widest ? *widest : LEAST_TEXT_COLUMNS) ? width : widest;
    }
    if (dropped) {
        *dropped = verbose ? *dropped : 0;
        return !verbose;
    }
    return widest && --*widest;
}

/* The next line of each cell, which `rests` point to. Returns the column that it has reached. */
static int write_cells(const kb_table *table, const layout *sizes, const kb_row *row, const char **rests,
                       kb_page *page) {
    int column = 0, start = 2;
    for (size_t c = 0; c < table->column_count; c++) {
        if (sizes->widths[c] && rests[c] && *rests[c]) {
            char *line = kb_take_line(&rests[c], sizes->widths[c]);
            const int gap =
                start - column + (table->columns[c].numeric ? sizes->widths[c] - kb_text_width(line) : 0);
            fprintf(page->out, "%*s", gap, "");
            kb_page_text(page, row->tones[c], line);
            column += gap + kb_text_width(line);
            free(line);
        }
        start += sizes->widths[c] ? sizes->widths[c] + 2 : 0;
    }
    return column;
}

/* After numbers, a note that came sooner would seem to belong to the next column. */
static int note_start(const kb_table *table, const layout *sizes, const kb_row *row) {
    int end = 0, start = 0;
    for (size_t c = 0; c < table->column_count; c++) {
        end += sizes->widths[c] ? sizes->widths[c] + 2 : 0;
        if (sizes->widths[c] && row->cells[c] && table->columns[c].numeric) {
            return total_width(table, sizes) + 2;
        }
        start = row->cells[c] ? end : start;
    }
    return start + 2;
}

static void write_terminal_row(const kb_table *table, const layout *sizes, const kb_row *row, kb_page *page) {
    if (row->group) {
        kb_page_line(page, KB_TONE_STRONG, "%s", row->group);
    }
    const char *rests[KB_MAX_COLUMNS], *note = row->note;
    memcpy(rests, row->cells, sizeof rests);
    const int start = note_start(table, sizes, row);
    for (int column = 0; (column = write_cells(table, sizes, row, rests, page));) {
        if (note && !row->note_below && start + kb_text_width(note) <= kb_page_width(page)) {
            fprintf(page->out, "%*s", start - column, "");
            kb_page_text(page, KB_TONE_PLAIN, note);
            note = NULL;
        }
        fputc('\n', page->out);
    }
    if (note) {
        kb_page_detail(page, "%s", note);
    }
    if (row->footer) {
        kb_page_item(page, KB_TONE_GOOD, "%s", row->footer);
    }
}

static void write_markdown_cell(kb_page *page, kb_tone tone, const char *text) {
    fputs("| ", page->out);
    kb_page_text(page, tone, text ? text : "");
    fputc(' ', page->out);
}

static void write_markdown_row(const kb_table *table, const layout *sizes, const kb_row *row, kb_page *page) {
    if (sizes->groups) {
        write_markdown_cell(page, KB_TONE_PLAIN, row->group);
    }
    for (size_t c = 0; c < table->column_count; c++) {
        if (sizes->widths[c]) {
            write_markdown_cell(page, row->tones[c], row->cells[c]);
        }
    }
    if (sizes->notes) {
        char *note = kb_format("%s%s%s", row->note ? row->note : "", row->note && row->footer ? ". " : "",
                               row->footer ? row->footer : "");
        write_markdown_cell(page, KB_TONE_PLAIN, note);
        free(note);
    }
    fputs("|\n", page->out);
}

static void free_row(kb_row *row) {
    for (size_t c = 0; c < KB_MAX_COLUMNS; c++) {
        free(row->cells[c]);
    }
    free(row->group);
    free(row->note);
    free(row->footer);
}

static void write_header(const kb_table *table, const layout *sizes, kb_page *page) {
    kb_row header = {0};
    for (size_t c = 0; c < table->column_count; c++) {
        kb_row_set(&header, c, KB_TONE_FAINT, table->columns[c].title);
    }
    if (page->markdown) {
        header.group = kb_copy(table->group_title);
        header.note = kb_copy(table->note_title ? table->note_title : "note");
        kb_page_gap(page);
        write_markdown_row(table, sizes, &header, page);
        fputs(sizes->groups ? "|---" : "", page->out);
        for (size_t c = 0; c < table->column_count; c++) {
            fputs(sizes->widths[c] == 0 ? "" : table->columns[c].numeric ? "|--:" : "|---", page->out);
        }
        fputs(sizes->notes ? "|---|\n" : "|\n", page->out);
    } else {
        write_terminal_row(table, sizes, &header, page);
    }
    free_row(&header);
}

void kb_table_finish(kb_table *table, kb_page *page) {
    layout sizes = measure(table);
    while (!page->markdown && total_width(table, &sizes) > kb_page_width(page) &&
           narrow(table, &sizes, page->verbose)) {
    }
    if (table->row_count) {
        write_header(table, &sizes, page);
    }
    for (size_t i = 0; i < table->row_count; i++) {
        (page->markdown ? write_markdown_row : write_terminal_row)(table, &sizes, &table->rows[i], page);
        free_row(&table->rows[i]);
    }
    free(table->rows);
    table->rows = NULL;
    table->row_count = 0;
}
