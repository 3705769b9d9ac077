#include "format/page.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    FEWEST_COLUMNS = 40
};

bool kb_is_terminal(FILE *stream) {
    const char *term = getenv("TERM");
    return isatty(fileno(stream)) && !(term && strcmp(term, "dumb") == 0);
}

kb_page kb_page_start(FILE *out, bool markdown) {
    const char *no_colour = getenv("NO_COLOR");
    bool colour = !markdown && kb_is_terminal(out) && !(no_colour && *no_colour);
    return (kb_page){.out = out, .markdown = markdown, .colour = colour};
}

int kb_page_width(const kb_page *page) {
    const char *asked = getenv("COLUMNS");
    struct winsize size = {0};
    long columns = asked ? strtol(asked, NULL, 10) : 0;
    if (columns <= 0) {
        columns = ioctl(fileno(page->out), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col
                                                                                      : KB_USUAL_COLUMNS;
    }
    const long most = page->most_columns ? page->most_columns : SHRT_MAX;
    return (int)(columns < FEWEST_COLUMNS ? FEWEST_COLUMNS : columns < most ? columns : most);
}

/* Whether the character at `at` could start markup. The rest stay bare, so that the source reads well. */
static bool is_markup(const char *text, const char *at) {
    bool after_word = at > text && isalnum((unsigned char)at[-1]);
    switch (*at) {
    case '_':
        return !after_word || !isalnum((unsigned char)at[1]);
    case '+':
    case '-':
        return at == text && !isalnum((unsigned char)at[1]);
    case '.':
    case ')':
        return after_word && at == text + strspn(text, "0123456789") && (at[1] == ' ' || !at[1]);
    default:
        return strchr("\\`*[]|~#$", *at) != NULL;
    }
}

/* GitHub and GitLab turn bare addresses into links and @names into mentions, escaped or not. */
static bool is_link(const char *text, const char *at) {
    return *at == '@' || strncmp(at, "://", 3) == 0 ||
           (at - text >= 2 && strncasecmp(at - 2, "www.", 4) == 0);
}

static void write_markdown(FILE *out, const char *text) {
    text += strspn(text, " ");
    for (const char *at = text; *at; at++) {
        if (*at == '<' || *at == '>' || *at == '&') {
            fputs(*at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;", out);
        } else if (is_link(text, at)) {
            fprintf(out, "%c&#8203;", *at);
        } else {
            if (is_markup(text, at)) {
                fputc('\\', out);
            }
            fputc(*at, out);
        }
    }
}

static void write_text(kb_page *page, kb_tone tone, const char *safe) {
    static const char *const colours[] = {[KB_TONE_STRONG] = "1",
                                          [KB_TONE_FAINT] = "2",
                                          [KB_TONE_GOOD] = "32",
                                          [KB_TONE_WARN] = "33",
                                          [KB_TONE_BAD] = "1;31"};
    if (page->markdown) {
        size_t length = strlen(safe);
        bool bold = (tone == KB_TONE_STRONG || tone == KB_TONE_BAD) && length && safe[length - 1] != ' ';
        fputs(bold ? "**" : "", page->out);
        write_markdown(page->out, safe);
        fputs(bold ? "**" : "", page->out);
    } else if (page->colour && tone != KB_TONE_PLAIN) {
        fprintf(page->out, "\033[%sm%s\033[0m", colours[tone], safe);
    } else {
        fputs(safe, page->out);
    }
    page->started = true;
}

void kb_page_text(kb_page *page, kb_tone tone, const char *text) {
    char *safe = kb_printable(text);
    write_text(page, tone, safe);
    free(safe);
}

void kb_page_gap(kb_page *page) {
    if (page->started) {
        fputc('\n', page->out);
    }
    page->started = false;
}

/* How many bytes of `text` go on a line: up to a space, preferably outside quotes, which may hold a command
 * to paste. A word that is too long for any line, such as an id, breaks after a comma. */
static size_t line_length(const char *text, int room) {
    size_t at = strspn(text, " "), space = 0, bare_space = 0, comma = 0;
    room -= (int)at;
    for (bool quoted = false; text[at]; at++) {
        quoted ^= text[at] == '"';
        space = text[at] == ' ' ? at : space;
        bare_space = text[at] == ' ' && !quoted ? at : bare_space;
        comma = at > 0 && (text[at - 1] == ',' || text[at - 1] == '/') && room >= 0 ? at : comma;
        if ((text[at] & 0xc0) != 0x80 && room-- <= 0) {
            return bare_space ? bare_space : space ? space : comma ? comma : at + !at;
        }
    }
    return at;
}

void kb_page_wrap(kb_page *page, const char *lead, int indent, kb_tone tone, const char *text) {
    const int width = page->markdown ? INT_MAX : kb_page_width(page);
    char *safe = kb_printable(text), *rest = safe;
    int used = kb_text_width(lead);
    fputs(lead, page->out);
    do {
        size_t length = line_length(rest, width - used);
        char *next = rest + length + strspn(rest + length, " ");
        while (*next && length > 1 && rest[length - 1] == ' ') {
            length--;
        }
        char *line = kb_format("%.*s", (int)length, rest);
        write_text(page, tone, line);
        free(line);
        fprintf(page->out, "\n%*s", *next ? indent : 0, "");
        rest = next;
        used = indent;
    } while (*rest);
    free(safe);
}

__attribute__((format(printf, 4, 0))) static void write_line(kb_page *page, const char *lead, kb_tone tone,
                                                             const char *format, va_list arguments) {
    char *text = kb_vformat(format, arguments);
    kb_page_wrap(page, lead, (int)(strlen(lead) + strspn(text, " ")) + 2, tone, text);
    free(text);
}

void kb_page_heading(kb_page *page, const char *format, ...) {
    kb_page_gap(page);
    va_list arguments;
    va_start(arguments, format);
    write_line(page, page->markdown ? "### " : "", page->markdown ? KB_TONE_PLAIN : KB_TONE_STRONG, format,
               arguments);
    va_end(arguments);
    if (page->markdown) {
        kb_page_gap(page);
    }
}

void kb_page_line(kb_page *page, kb_tone tone, const char *format, ...) {
    if (page->markdown) {
        kb_page_gap(page);
    }
    va_list arguments;
    va_start(arguments, format);
    write_line(page, "", tone, format, arguments);
    va_end(arguments);
}

void kb_page_item(kb_page *page, kb_tone tone, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(page, page->markdown ? "- " : "  ", tone, format, arguments);
    va_end(arguments);
}

void kb_page_detail(kb_page *page, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    write_line(page, page->markdown ? "  - " : "    ", KB_TONE_PLAIN, format, arguments);
    va_end(arguments);
}

static int longest_backtick_run(const kb_strings *lines) {
    int longest = 0;
    for (size_t i = 0; i < lines->count; i++) {
        int run = 0;
        for (const char *at = lines->items[i]; *at; at++) {
            run = *at == '`' ? run + 1 : 0;
            longest = run > longest ? run : longest;
        }
    }
    return longest;
}

/* Longer than anything in the code, so that nothing there can close it. */
static void write_fence(kb_page *page, const kb_strings *lines) {
    if (page->markdown) {
        fputs("  ```", page->out);
        for (int extra = longest_backtick_run(lines) - 2; extra > 0; extra--) {
            fputc('`', page->out);
        }
        fputc('\n', page->out);
    }
}

void kb_page_code(kb_page *page, const kb_strings *lines) {
    write_fence(page, lines);
    for (size_t i = 0; i < lines->count; i++) {
        char *safe = kb_printable(lines->items[i]);
        fprintf(page->out, "%s%s\n", page->markdown ? "  " : "    ", safe);
        free(safe);
    }
    write_fence(page, lines);
    page->started = true;
}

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
