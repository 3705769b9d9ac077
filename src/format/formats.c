#include "format/formats.h"

#include <stdlib.h>
#include <string.h>

#define ROW(writer, ...) {.write = (writer), __VA_ARGS__},
const kb_output_format kb_formats[] = {KB_FORMATS(ROW){0}};

static bool can_hold(const kb_output_format *format, kb_content content, kb_error *error) {
    if (format->only_reports && (content & KB_COMPARISONS)) {
        return KB_FAIL(error, KB_EXIT_USAGE, "the %s format holds times, so it can't hold a comparison",
                       format->name);
    }
    if (format->one_kind && content == (KB_REPORTS | KB_COMPARISONS)) {
        return KB_FAIL(error, KB_EXIT_USAGE,
                       "reports and comparisons have different columns, so the %s format can't hold both",
                       format->name);
    }
    return true;
}

static char *list_choices(kb_content content, bool extensions) {
    kb_text text;
    FILE *out = kb_text_open(&text);
    kb_error ignored;
    for (const kb_output_format *format = kb_formats; format->name; format++) {
        const char *choice = extensions ? format->extension : format->name;
        if (choice && can_hold(format, content, &ignored)) {
            fprintf(out, "%s%s", ftell(out) ? ", " : "", choice);
            if (extensions && format->title) {
                fprintf(out, " (%s)", format->title);
            }
        }
    }
    return kb_text_close(&text);
}

char *kb_format_names(kb_content content) {
    return list_choices(content, false);
}

char *kb_format_extensions(kb_content content) {
    return list_choices(content, true);
}

const kb_output_format *kb_format_named(const char *name, kb_content content, kb_error *error) {
    for (const kb_output_format *format = kb_formats; format->name; format++) {
        if (!name || strcasecmp(name, format->name) == 0) {
            return can_hold(format, content, error) ? format : NULL;
        }
    }
    char *choices = kb_format_names(content);
    kb_error_set(error, KB_EXIT_USAGE, "unknown format \"%s\"; the formats are %s", name, choices);
    free(choices);
    return NULL;
}

const kb_output_format *kb_format_of_path(const char *path, kb_content content, kb_error *error) {
    const char *extension = strrchr(path, '.');
    /* /dev/stdout and a shell's >(...) can't be given an extension. */
    if (!extension && strncmp(path, "/dev/", strlen("/dev/")) == 0) {
        return kb_stored_format();
    }
    for (const kb_output_format *format = kb_formats; extension && format->name; format++) {
        if (format->extension && strcasecmp(extension, format->extension) == 0) {
            return can_hold(format, content, error) ? format : NULL;
        }
    }
    char *choices = kb_format_extensions(content);
    kb_error_set(error, KB_EXIT_USAGE, "-o %s: the extension picks the format, and must be one of %s", path,
                 choices);
    free(choices);
    return NULL;
}

const kb_output_format *kb_stored_format(void) {
    const kb_output_format *format = kb_formats;
    while (format->write != kb_write_json) {
        format++;
    }
    return format;
}

bool kb_format_repeats(const char *name, kb_error *error) {
    kb_strings names = {0};
    bool repeats = false;
    for (const kb_output_format *format = kb_formats; format->name; format++) {
        if (format->repetitions) {
            repeats |= format == kb_format_named(name, 0, error);
            kb_strings_add(&names, format->name);
        }
    }
    char *choices = kb_strings_join(&names, " or ");
    if (!repeats) {
        kb_error_set(error, KB_EXIT_USAGE, "--repetitions needs --format %s", choices);
    }
    free(choices);
    kb_strings_free(&names);
    return repeats;
}
