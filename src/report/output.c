#include "report/output.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "kbench/random.h"
#include "report/accept.h"
#include "report/replace.h"
#include "report/results_folder.h"

typedef struct output_format {
    const char *name, *extension;
    void (*write)(FILE *out, const kb_documents *documents);
} output_format;

static const output_format formats[] = {
    {"table", NULL, kb_write_table},  {"json", ".json", kb_write_json},  {"csv", ".csv", kb_write_csv},
    {"md", ".md", kb_write_markdown}, {"junit", ".xml", kb_write_junit}, {"gbench", NULL, kb_write_gbench},
    {"html", ".html", kb_write_html},
};

static char *list_choices(bool extensions) {
    kb_strings choices = {0};
    for (size_t i = 0; i < KB_COUNT(formats); i++) {
        const char *choice = extensions ? formats[i].extension : formats[i].name;
        if (choice) {
            kb_strings_add(&choices, choice);
        }
    }
    char *text = kb_strings_join(&choices, ", ");
    kb_strings_free(&choices);
    return text;
}

static const output_format *format_named(const char *name, kb_error *error) {
    for (size_t i = 0; i < KB_COUNT(formats); i++) {
        if (strcasecmp(name ? name : "table", formats[i].name) == 0) {
            return &formats[i];
        }
    }
    char *choices = list_choices(false);
    kb_error_set(error, KB_EXIT_USAGE, "unknown format \"%s\"; the formats are %s", name, choices);
    free(choices);
    return NULL;
}

static const output_format *format_of_path(const char *path, kb_error *error) {
    const char *extension = strrchr(path, '.');
    /* /dev/stdout and a shell's >(...) can't be given an extension. */
    if (!extension && strncmp(path, "/dev/", strlen("/dev/")) == 0) {
        extension = ".json";
    }
    for (size_t i = 0; extension && i < KB_COUNT(formats); i++) {
        if (formats[i].extension && strcasecmp(extension, formats[i].extension) == 0) {
            return &formats[i];
        }
    }
    char *choices = list_choices(true);
    kb_error_set(error, KB_EXIT_USAGE, "-o %s: the extension picks the format, and must be one of %s", path,
                 choices);
    free(choices);
    return NULL;
}

/* Past a file size limit, a write should fail with its cause, not kill the process. */
static void survive_size_limit(void) {
    signal(SIGXFSZ, SIG_IGN);
}

static bool can_hold(const output_format *format, kb_content content, kb_error *error) {
    if (!format) {
        return false;
    }
    if (format->write == kb_write_gbench && (content & KB_COMPARISONS)) {
        return KB_FAIL(error, KB_EXIT_USAGE, "the gbench format holds times, so it can't hold a comparison");
    }
    if (format->write == kb_write_csv && content == (KB_REPORTS | KB_COMPARISONS)) {
        return KB_FAIL(error, KB_EXIT_USAGE,
                       "reports and comparisons have different columns, so one CSV can't hold both");
    }
    return true;
}

bool kb_outputs_try(const char *format, const kb_strings *paths, kb_error *error) {
    return kb_outputs_try_for(KB_REPORTS, format, paths, error);
}

bool kb_outputs_try_for(kb_content content, const char *format, const kb_strings *paths, kb_error *error) {
    bool usable = can_hold(format_named(format, error), content, error);
    for (size_t i = 0; usable && i < paths->count; i++) {
        usable = can_hold(format_of_path(paths->items[i], error), content, error);
    }
    survive_size_limit();
    for (size_t i = 0; usable && i < paths->count; i++) {
        usable = kb_replace_try(paths->items[i], error);
    }
    return usable;
}

bool kb_outputs_default(const char *stem, kb_strings *paths, kb_error *error) {
    char *folder = kb_results_folder(error);
    if (!folder) {
        return false;
    }
    char name[48], stamp[32];
    snprintf(name, sizeof name, "%s", stem && *stem ? stem : "run");
    for (char *at = name; *at; at++) {
        if (!isalnum((unsigned char)*at) && (*at != '-' || at == name)) {
            *at = '_';
        }
    }
    time_t now = time(NULL);
    struct tm local;
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime_r(&now, &local));
    /* Runs that start in one second, even in containers that share the folder, differ in this tag. */
    unsigned tag = (unsigned)kb_random_at((uint64_t)kb_now_ns(), (uint64_t)getpid());
    KB_APPEND(paths->items, paths->count, kb_format("%s/%s-%s-%08x.json", folder, name, stamp, tag));
    KB_APPEND(paths->items, paths->count, kb_format("%s/%s-%s-%08x.html", folder, name, stamp, tag));
    free(folder);
    return true;
}

static bool write_file(const kb_documents *documents, const char *path, kb_error *error) {
    const output_format *format = format_of_path(path, error);
    kb_replacement file;
    if (!format || !kb_replace_begin(&file, path, error)) {
        return false;
    }
    format->write(file.stream, documents);
    return kb_replace_finish(&file, error);
}

static bool print(const kb_documents *documents, const char *name, kb_error *error) {
    const output_format *format = format_named(name, error);
    if (!format) {
        return false;
    }
    format->write(stdout, documents);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        return KB_FAIL(error, KB_EXIT_MACHINE, "can't write standard output: %s", strerror(errno));
    }
    return true;
}

bool kb_outputs_write_documents(const kb_documents *documents, const char *format, const kb_strings *paths,
                                kb_error *error) {
    survive_size_limit();
    bool written = true;
    for (size_t i = 0; i <= paths->count; i++) {
        kb_error cause;
        if (i < paths->count ? write_file(documents, paths->items[i], &cause)
                             : print(documents, format, &cause)) {
            continue;
        }
        if (!written) {
            const kb_error earlier = *error;
            kb_error_prefix(&cause, "%s; also", earlier.message);
        }
        *error = cause;
        written = false;
    }
    return written;
}

bool kb_outputs_write(const kb_report *report, const char *format, const kb_strings *paths, kb_error *error) {
    const kb_documents documents = {.reports = report, .report_count = 1};
    return kb_outputs_write_documents(&documents, format, paths, error);
}

/* What the table would have told the person who is watching. */
static void note_findings(const kb_comparison *comparison) {
    for (size_t i = 0; i < comparison->notes.count; i++) {
        kb_note("%s", comparison->notes.items[i]);
    }
    for (size_t i = 0; i < comparison->warnings.count; i++) {
        kb_note("warning: %s", comparison->warnings.items[i]);
    }
    for (size_t i = 0; i < comparison->errors.count; i++) {
        kb_note("error: %s", comparison->errors.items[i]);
    }
    kb_strings lines = {0};
    kb_accept_suggestions(comparison, &lines);
    if (lines.count) {
        char *entries = kb_strings_join(&lines, "\n");
        kb_note("if this is intended, give these entries to --accept:\n%s", entries);
        free(entries);
    }
    kb_strings_free(&lines);
}

/* As on a terminal, or with 2>&1. */
static bool errors_go_to_stdout(void) {
    struct stat out, errors;
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
           out.st_dev == errors.st_dev && out.st_ino == errors.st_ino;
}

kb_exit kb_outputs_gate(const kb_comparison *comparison, const char *format, const kb_strings *paths,
                        kb_error *error) {
    const kb_documents documents = {.comparisons = comparison, .comparison_count = 1};
    const bool table = !format || strcasecmp(format, "table") == 0;
    if (!table) {
        note_findings(comparison);
    }
    kb_exit code = kb_comparison_exit(comparison, error);
    /* The table's last line gives the same reason. */
    if (table && errors_go_to_stdout()) {
        *error->message = '\0';
    }
    if (!kb_outputs_write_documents(&documents, format, paths, error)) {
        error->exit = code = kb_exit_worst(code, error->exit);
    }
    return code;
}
