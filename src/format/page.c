#include "format/page.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/screen.h"

kb_page kb_page_start(FILE *out, bool markdown) {
    const char *no_colour = getenv("NO_COLOR");
    bool colour = !markdown && kb_is_terminal(out) && !(no_colour && *no_colour);
    return (kb_page){.out = out, .markdown = markdown, .colour = colour};
}

int kb_page_width(const kb_page *page) {
    const int columns = kb_screen_columns(page->out);
    return page->most_columns && page->most_columns < columns ? page->most_columns : columns;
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

void kb_page_wrap(kb_page *page, const char *lead, int indent, kb_tone tone, const char *text) {
    const int width = page->markdown ? INT_MAX : kb_page_width(page);
    char *safe = kb_printable(text);
    const char *rest = safe;
    int used = kb_text_width(lead);
    fputs(lead, page->out);
    do {
        char *line = kb_take_line(&rest, width - used);
        kb_page_text(page, tone, line); /* what now starts a line may be a command to a CI system */
        free(line);
        fprintf(page->out, "\n%*s", *rest ? indent : 0, "");
        used = indent;
    } while (*rest);
    free(safe);
}

void kb_page_phrases(kb_page *page, const kb_strings *phrases) {
    const int width = page->markdown ? INT_MAX : kb_page_width(page) - (int)strlen("  ,");
    for (size_t first = 0, end = 0; first < phrases->count; first = end) {
        for (int used = -2; end < phrases->count &&
                            ((used += 2 + kb_text_width(phrases->items[end])) <= width || end == first);) {
            end++;
        }
        char *line = kb_strings_join(&(kb_strings){phrases->items + first, end - first}, ", ");
        kb_page_item(page, KB_TONE_PLAIN, "%s%s", line, end < phrases->count ? "," : "");
        free(line);
    }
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
