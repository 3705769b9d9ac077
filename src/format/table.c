#include "format/table.h"

#include <stdlib.h>

#include "base/memory.h"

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
        sizes.notes |= row->note != NULL;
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

static void write_terminal_row(const kb_table *table, const layout *sizes, const kb_row *row, kb_page *page) {
    if (row->group) {
        kb_page_line(page, KB_TONE_STRONG, "%s", row->group);
    }
    /* Spaces are owed until there is text to put after them, so that no line ends in one. */
    int owed = 0, before_note = 0;
    bool has_numbers = false;
    for (size_t c = 0; c < table->column_count; c++) {
        if (sizes->widths[c] == 0) {
            continue;
        }
        int spare = sizes->widths[c] - kb_text_width(row->cells[c]);
        owed += 2 + spare;
        if (row->cells[c]) {
            has_numbers |= table->columns[c].numeric;
            before_note = table->columns[c].numeric ? 0 : spare;
            fprintf(page->out, "%*s", owed - before_note, "");
            kb_page_text(page, row->tones[c], row->cells[c]);
            owed = before_note;
        }
    }
    if (row->note) {
        if (row->note_below) {
            fprintf(page->out, "\n%*s", sizes->widths[0] + 4, "");
        } else {
            /* After numbers, a note would seem to belong to the next column. */
            fprintf(page->out, "%*s", (has_numbers ? owed : before_note) + 2, "");
        }
        kb_page_text(page, KB_TONE_PLAIN, row->note);
    }
    fputc('\n', page->out);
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
        write_markdown_cell(page, KB_TONE_PLAIN, row->note);
    }
    fputs("|\n", page->out);
}

static void free_row(kb_row *row) {
    for (size_t c = 0; c < KB_MAX_COLUMNS; c++) {
        free(row->cells[c]);
    }
    free(row->group);
    free(row->note);
}

static void write_header(const kb_table *table, const layout *sizes, kb_page *page) {
    kb_row header = {0};
    for (size_t c = 0; c < table->column_count; c++) {
        kb_row_set(&header, c, KB_TONE_FAINT, table->columns[c].title);
    }
    if (page->markdown) {
        header.group = kb_copy(table->group_title);
        header.note = kb_copy("note");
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
