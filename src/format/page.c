#include "format/page.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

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
    struct winsize size = {0};
    return ioctl(fileno(page->out), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 100;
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

void kb_page_text(kb_page *page, kb_tone tone, const char *text) {
    static const char *const colours[] = {[KB_TONE_STRONG] = "1",
                                          [KB_TONE_FAINT] = "2",
                                          [KB_TONE_GOOD] = "32",
                                          [KB_TONE_WARN] = "33",
                                          [KB_TONE_BAD] = "1;31"};
    char *safe = kb_printable(text);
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
    free(safe);
}

void kb_page_gap(kb_page *page) {
    if (page->started) {
        fputc('\n', page->out);
    }
    page->started = false;
}

__attribute__((format(printf, 4, 0))) static void write_line(kb_page *page, const char *prefix, kb_tone tone,
                                                             const char *format, va_list arguments) {
    char *text = kb_vformat(format, arguments);
    fputs(prefix, page->out);
    kb_page_text(page, tone, text);
    fputc('\n', page->out);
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

/* The last space that leaves a line of at most `width` bytes, or else the first; NULL if all of it fits. What
 * is in quotes may be a command to paste, and stays whole. */
static char *find_break(char *text, size_t width) {
    char *space = NULL, *at = text;
    for (bool quoted = false; *at && (!space || (size_t)(at - text) <= width); at++) {
        quoted ^= *at == '"';
        space = *at == ' ' && !quoted ? at : space;
    }
    return (size_t)(at - text) > width ? space : NULL;
}

void kb_page_paragraph(kb_page *page, kb_tone tone, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = kb_vformat(format, arguments);
    va_end(arguments);
    const size_t width = (size_t)kb_page_width(page);
    for (char *line = text, *end = NULL; line; line = end) {
        const char *indent = line == text || width < 2 ? "" : "  ";
        end = page->markdown ? NULL : find_break(line, width - strlen(indent));
        if (end) {
            *end++ = '\0';
        }
        kb_page_line(page, tone, "%s%s", indent, line);
    }
    free(text);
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
