/* Text for people, laid out for a terminal or as Markdown. Whatever is passed in is shown as plain text. */
#ifndef KB_FORMAT_PAGE_H
#define KB_FORMAT_PAGE_H

#include "base/screen.h"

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
    bool started, verbose;
    int most_columns; /* or 0 */
} kb_page;

kb_page kb_page_start(FILE *out, bool markdown);
/* The screen's, within `most_columns`. */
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
/* A list with commas, which breaks only between its phrases. */
void kb_page_phrases(kb_page *page, const kb_strings *phrases);
void kb_page_code(kb_page *page, const kb_strings *lines);

/* Writes text within a line. */
void kb_page_text(kb_page *page, kb_tone tone, const char *text);

#endif
