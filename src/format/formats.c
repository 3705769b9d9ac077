#include "format/formats.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define ROW(writer, ...) {.write = (writer), __VA_ARGS__},
const kb_output_format kb_formats[] = {KB_FORMATS(ROW){0}};

static bool holds(const kb_output_format *format, kb_content content) {
    return !(format->only_reports && (content & KB_COMPARISONS)) &&
           !(format->one_kind && (content & KB_REPORTS) && (content & KB_COMPARISONS)) &&
           !(content & KB_EXTRAS & ~format->extras);
}

static char *list_choices(kb_content content, bool extensions, const char *last_separator) {
    kb_strings choices = {0};
    for (const kb_output_format *format = kb_formats; format->name; format++) {
        const char *choice = extensions ? format->extension : format->name;
        if (choice && holds(format, content)) {
            KB_APPEND(choices.items, choices.count,
                      extensions && format->title ? kb_format("%s (%s)", choice, format->title)
                                                  : kb_copy(choice));
        }
    }
    kb_text text;
    FILE *out = kb_text_open(&text);
    for (size_t i = 0; i < choices.count; i++) {
        fprintf(out, "%s%s", i == 0 ? "" : i + 1 < choices.count ? ", " : last_separator, choices.items[i]);
    }
    kb_strings_free(&choices);
    return kb_text_close(&text);
}

char *kb_format_names(kb_content content) {
    return list_choices(content, false, " or ");
}

char *kb_format_extensions(kb_content content) {
    return list_choices(content, true, " or ");
}

static const kb_output_format *if_it_holds(const kb_output_format *format, kb_content content,
                                           kb_error *error) {
    if (holds(format, content)) {
        return format;
    }
    if (content & KB_EXTRAS) {
        char *choices = kb_format_names(content);
        kb_error_set(error, KB_EXIT_USAGE, "%s %s",
                     content & KB_TREES ? "this command writes only" : "--repetitions needs --format",
                     choices);
        free(choices);
    } else {
        kb_error_set(error, KB_EXIT_USAGE, "the %s format %s", format->name,
                     format->only_reports
                         ? "is for reports, so it can't hold a comparison"
                         : "has other columns for comparisons than for reports, so one file can't hold both");
    }
    return NULL;
}

const kb_output_format *kb_format_named(const char *name, kb_content content, kb_error *error) {
    for (const kb_output_format *format = kb_formats; format->name; format++) {
        if (!name || strcasecmp(name, format->name) == 0) {
            return if_it_holds(format, content, error);
        }
    }
    char *choices = list_choices(content, false, ", ");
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
            return if_it_holds(format, content, error);
        }
    }
    char *choices = list_choices(content, true, ", ");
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
