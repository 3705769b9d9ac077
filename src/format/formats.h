/* The output formats. To add one, write its writer in a file of this folder, and give it a row here:
 * --format, -o, their help and their errors all follow. */
#ifndef KB_FORMAT_FORMATS_H
#define KB_FORMAT_FORMATS_H

#include "model/stored.h"

typedef enum kb_content {
    KB_REPORTS = 1,
    KB_COMPARISONS = 2,
    KB_REPETITIONS = 4, /* a row per timing sample */
    KB_ADVICE = 8,      /* what `tune` or `explain` found */
    KB_BISECTION = 16,
    KB_HISTORY = 32,
    KB_EXTRAS = KB_REPETITIONS | KB_ADVICE | KB_BISECTION | KB_HISTORY,
    KB_TREES = KB_EXTRAS - KB_REPETITIONS,
} kb_content;

/* The caller checks the stream for errors. */
typedef void kb_writer(FILE *out, const kb_documents *documents);

typedef struct kb_output_format {
    kb_writer *write;
    const char *name;      /* for --format */
    const char *extension; /* that picks it for -o, or NULL */
    const char *title;     /* for help, where the extension doesn't tell */
    bool only_reports;     /* it can't hold a comparison */
    bool one_kind;         /* it holds reports or comparisons, not both */
    kb_content extras;     /* those of KB_EXTRAS that it can hold */
    bool by_default;       /* `run` writes it when no -o is given */
    /* Set for a format that CI reads as pass or fail, to the text that each of its files starts with. Such a
     * file is never a baseline, and an old one would show a run that went wrong as green, so it is always
     * replaced. */
    const char *status_start;
} kb_output_format;

#define KB_JUNIT_START "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"

/* The first is the default for standard output. */
#define KB_FORMATS(ROW)                                                                                \
    ROW(kb_write_table, .name = "table", .extras = KB_TREES)                                           \
    ROW(kb_write_json, .name = "json", .extension = ".json", .extras = KB_TREES, .by_default = true)   \
    ROW(kb_write_csv, .name = "csv", .extension = ".csv", .one_kind = true)                            \
    ROW(kb_write_markdown, .name = "md", .extension = ".md", .extras = KB_BISECTION | KB_HISTORY)      \
    ROW(kb_write_html, .name = "html", .extension = ".html", .extras = KB_HISTORY, .by_default = true) \
    ROW(kb_write_junit, .name = "junit", .extension = ".xml", .title = "JUnit",                        \
        .status_start = KB_JUNIT_START)                                                                \
    ROW(kb_write_gbench, .name = "gbench", .only_reports = true, .extras = KB_REPETITIONS)

#define KB_DECLARE_WRITER(writer, ...) kb_writer writer;
KB_FORMATS(KB_DECLARE_WRITER)

/* Ends with a NULL name. */
extern const kb_output_format kb_formats[];

/* Both are NULL if there is none, or if it can't hold `content`, which may be 0. A NULL name is the default.
 */
const kb_output_format *kb_format_named(const char *name, kb_content content, kb_error *error);
const kb_output_format *kb_format_of_path(const char *path, kb_content content, kb_error *error);
/* The one that kbench reads back. */
const kb_output_format *kb_stored_format(void);

/* For help, those that can hold `content`: "a, b or c" and ".a or .b (title)". Allocated. */
char *kb_format_names(kb_content content);
char *kb_format_extensions(kb_content content);

#endif
