#include "base/text.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

char *kb_copy(const char *text) {
    return text ? kb_must(strdup(text)) : NULL;
}

char *kb_vformat(const char *format, va_list arguments) {
    char *text = NULL;
    return kb_must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *kb_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = kb_vformat(format, arguments);
    va_end(arguments);
    return text;
}

FILE *kb_text_open(kb_text *text) {
    text->stream = kb_must(open_memstream(&text->data, &text->length));
    return text->stream;
}

char *kb_text_close(kb_text *text) {
    return kb_must(fclose(text->stream) == 0 ? text->data : NULL);
}

/* The length of the UTF-8 sequence at `bytes`, or 0 if it is malformed. */
static int decode_utf8(const unsigned char *bytes, uint32_t *code) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = bytes[0];
    if (*code < 0x80) {
        return 1;
    }
    int length = __builtin_clz(~(*code << 24));
    if (length < 2 || length > 4) {
        return 0;
    }
    *code &= 0x7fU >> length;
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

/* Whether it is obeyed rather than shown: a control, or a mark that reorders or breaks a line. */
static bool is_control(uint32_t code) {
    static const uint32_t ranges[][2] = {{0, 0x1f},        {0x7f, 0x9f},     {0x61c, 0x61c},
                                         {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x206f},
                                         {0xfff9, 0xfffb}};
    for (size_t i = 0; i < KB_COUNT(ranges) && code >= ranges[i][0]; i++) {
        if (code <= ranges[i][1]) {
            return true;
        }
    }
    return false;
}

/* Only ASCII counts, since a reader's comparison may skip invisible characters. If `more` text may follow, a
 * beginning of the marker counts too. */
static bool starts_marker(const char *at, const char *marker, bool more) {
    for (; *at && *marker; at++) {
        if ((unsigned char)*at < 0x80 && *at != *marker++) {
            return false;
        }
    }
    return more || !*marker;
}

/* CI systems obey these in a job's output: GitHub Actions, Azure Pipelines and TeamCity. */
static bool starts_command(const char *at, bool first_in_line, bool more) {
    return *at == '#' ? starts_marker(at, "##[", more) || starts_marker(at, "##vso[", more) ||
                            starts_marker(at, "##teamcity[", more)
                      : *at == ':' && first_in_line && starts_marker(at, "::", more);
}

typedef enum destination {
    ANYWHERE,
    ONE_LINE,
    LINES,
    JSON_STRING,
} destination;

static bool must_escape(const char *at, uint32_t code, bool first_in_line, destination to) {
    const bool kept = to == ANYWHERE || (to == LINES && (code == '\n' || code == '\t'));
    return !kept && (is_control(code) || starts_command(at, first_in_line, to == LINES));
}

static char *clean(const char *text, destination to) {
    kb_text cleaned;
    FILE *out = kb_text_open(&cleaned);
    for (bool first_in_line = to != JSON_STRING; *text;) {
        uint32_t code = 0;
        const int length = decode_utf8((const unsigned char *)text, &code);
        if (length == 0) {
            fputs("\xef\xbf\xbd", out);
        } else if (to == JSON_STRING && (code == '"' || code == '\\' || code == '\n')) {
            fprintf(out, "\\%c", code == '\n' ? 'n' : *text);
        } else if (must_escape(text, code, first_in_line, to)) {
            fprintf(out, to == JSON_STRING || code > 0xff ? "\\u%04x" : "\\x%02x", (unsigned)code);
        } else {
            fwrite(text, 1, (size_t)length, out);
        }
        first_in_line = (to == LINES && *text == '\n') || (first_in_line && (code <= ' ' || code >= 0x7f));
        text += length ? length : 1;
    }
    return kb_text_close(&cleaned);
}

char *kb_valid_utf8(const char *text) {
    return clean(text, ANYWHERE);
}

char *kb_printable(const char *text) {
    return clean(text, ONE_LINE);
}

char *kb_printable_lines(const char *text) {
    return clean(text, LINES);
}

char *kb_json_escaped(const char *text) {
    return clean(text, JSON_STRING);
}

char *kb_shell_word(const char *text) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./@%";
    if (*text && text[strspn(text, plain)] == '\0') {
        return kb_copy(text);
    }
    kb_text word;
    FILE *out = kb_text_open(&word);
    fputc('\'', out);
    for (; *text; text++) {
        if (*text == '\'') {
            fputs("'\\''", out);
        } else {
            fputc(*text, out);
        }
    }
    fputc('\'', out);
    return kb_text_close(&word);
}

char *kb_glob_escaped(const char *text) {
    kb_text glob;
    FILE *out = kb_text_open(&glob);
    for (; *text; text++) {
        fprintf(out, "%s%c", strchr("*?[\\", *text) ? "\\" : "", *text);
    }
    return kb_text_close(&glob);
}

char *kb_format_bytes(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    while (bytes >= 1024 && unit + 1 < KB_COUNT(units)) {
        bytes /= 1024;
        unit++;
    }
    return kb_format("%.*g %s", bytes >= 999.5 ? 4 : 3, bytes, units[unit]);
}

const char *kb_last_lines(const char *text, size_t count) {
    const char *at = text + strlen(text);
    while (at > text && (at[-1] != '\n' || count-- > 0)) {
        at--;
    }
    return at;
}

const char *kb_plural(double count) {
    return count == 1 ? "" : "s";
}

void kb_strings_add(kb_strings *list, const char *text) {
    KB_APPEND(list->items, list->count, kb_copy(text));
}

void kb_strings_add_once(kb_strings *list, const char *text) {
    if (!kb_strings_contain(list, text)) {
        kb_strings_add(list, text);
    }
}

void kb_strings_split(kb_strings *list, const char *text, const char *separators) {
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t length = strcspn(text, separators);
        KB_APPEND(list->items, list->count, kb_must(strndup(text, length)));
        text += length;
    }
}

bool kb_strings_contain(const kb_strings *list, const char *text) {
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i], text) == 0) {
            return true;
        }
    }
    return false;
}

char *kb_strings_join(const kb_strings *list, const char *separator) {
    kb_text joined;
    FILE *out = kb_text_open(&joined);
    for (size_t i = 0; i < list->count; i++) {
        fprintf(out, "%s%s", i ? separator : "", list->items[i]);
    }
    return kb_text_close(&joined);
}

void kb_strings_free(kb_strings *list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i]);
    }
    free(list->items);
    *list = (kb_strings){0};
}

int kb_text_width(const char *text) {
    int width = 0;
    for (; text && *text; text++) {
        width += (*text & 0xc0) != 0x80;
    }
    return width;
}
