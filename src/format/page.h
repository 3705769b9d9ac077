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
} kb_page;

/* Whether `stream` is a terminal that understands escape sequences. */
bool kb_is_terminal(FILE *stream);

kb_page kb_page_start(FILE *out, bool markdown);
/* The terminal's columns, or 100 for any other stream. */
int kb_page_width(const kb_page *page);
/* Sets what follows apart from what came before. */
void kb_page_gap(kb_page *page);
void kb_page_heading(kb_page *page, const char *format, ...) KB_PRINTF(2);
void kb_page_line(kb_page *page, kb_tone tone, const char *format, ...) KB_PRINTF(3);
/* The same, wrapped to the page unless it is Markdown. */
void kb_page_paragraph(kb_page *page, kb_tone tone, const char *format, ...) KB_PRINTF(3);
/* An entry of a list, and the lines that belong to it. Code is to be pasted, so it is never wrapped. */
void kb_page_item(kb_page *page, kb_tone tone, const char *format, ...) KB_PRINTF(3);
void kb_page_detail(kb_page *page, const char *format, ...) KB_PRINTF(2);
void kb_page_code(kb_page *page, const kb_strings *lines);

/* Writes text within a line. */
void kb_page_text(kb_page *page, kb_tone tone, const char *text);

#endif
