/* Fills in web/page.html. The script draws everything; this only keeps users' text inert. */
#include <stdlib.h>
#include <string.h>

#include "embedded.h"
#include "format/formats.h"
#include "format/html_data.h"

/* The template, and then the styles and scripts in order: see mk/html.mk. */
extern const kb_embedded_file kb_html_files[];

enum {
    MAX_TEXT_LINES = 2000
};

static char *capture(void (*write)(FILE *, const kb_documents *), const kb_documents *documents) {
    kb_text text;
    write(kb_text_open(&text), documents);
    return kb_text_close(&text);
}

/* Inside a script element, only a "<" can start anything, and in JSON only a string can hold one. */
static void write_data(FILE *out, const kb_documents *documents) {
    char *json = capture(kb_write_html_data, documents);
    for (const char *at = json; *at; at++) {
        if (*at == '<') {
            fputs_unlocked("\\u003c", out);
        } else {
            fputc_unlocked(*at, out);
        }
    }
    free(json);
}

static const char *last_lines(const char *text, size_t count) {
    const char *at = text + strlen(text);
    while (at > text && (at[-1] != '\n' || count-- > 0)) {
        at--;
    }
    return at;
}

/* The terminal's page, for a reader without scripts. A long one keeps its end, with failures and outcome. */
static void write_text(FILE *out, const kb_documents *documents) {
    char *text = capture(kb_write_table, documents);
    const char *at = last_lines(text, MAX_TEXT_LINES);
    if (at > text) {
        fprintf(out, "(These are the last %d lines.)\n", MAX_TEXT_LINES);
    }
    for (; *at; at++) {
        if (*at == '<' || *at == '&') {
            fputs_unlocked(*at == '<' ? "&lt;" : "&amp;", out);
        } else {
            fputc_unlocked(*at, out);
        }
    }
    free(text);
}

static void write_files(FILE *out, const char *extension) {
    for (const kb_embedded_file *file = kb_html_files; file->name; file++) {
        if (strcmp(strrchr(file->name, '.'), extension) == 0) {
            fwrite(file->bytes, 1, file->size, out);
        }
    }
}

/* A slot is {{data}}, {{text}}, or an extension such as {{.js}} for all files of that kind. */
static void write_slot(FILE *out, const char *slot, const kb_documents *documents) {
    if (strcmp(slot, "data") == 0) {
        write_data(out, documents);
    } else if (strcmp(slot, "text") == 0) {
        write_text(out, documents);
    } else {
        write_files(out, slot);
    }
}

void kb_write_html(FILE *out, const kb_documents *documents) {
    const char *rest = (const char *)kb_html_files[0].bytes;
    for (const char *open = NULL; (open = strstr(rest, "{{"));) {
        const int length = (int)strcspn(open + 2, "}");
        char *slot = kb_format("%.*s", length, open + 2);
        fwrite(rest, 1, (size_t)(open - rest), out);
        write_slot(out, slot, documents);
        rest = open + length + strlen("{{}}");
        free(slot);
    }
    fputs(rest, out);
}
