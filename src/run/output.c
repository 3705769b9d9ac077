#include "run/output.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/accept.h"
#include "analysis/redact.h"
#include "analysis/tally.h"
#include "base/files.h"
#include "base/memory.h"
#include "base/system.h"
#include "kbench/random.h"
#include "model/coverage.h"
#include "run/replace.h"
#include "run/results_folder.h"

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

static bool spares_inputs(const char *option, const char *path, kb_error *error) {
    return !kb_is_input(path) ||
           KB_FAIL(error, KB_EXIT_USAGE, "%s would overwrite %s, which is an input; name another place",
                   option, path);
}

/* A case's folder starts with its number. */
bool kb_outputs_try_dump(const char *folder, kb_error *error) {
    static const char *const files[] = {"[1-9]*-*/*.npy", "[1-9]*-*/failed-*/*.npy"};
    bool spared = true;
    for (size_t i = 0; folder && i < KB_COUNT(files); i++) {
        kb_text text;
        FILE *out = kb_text_open(&text);
        for (const char *at = folder; *at; at++) {
            fprintf(out, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
        }
        fprintf(out, "/%s", files[i]);
        char *pattern = kb_text_close(&text);
        glob_t found = {0};
        glob(pattern, 0, NULL, &found);
        for (size_t file = 0; spared && file < found.gl_pathc; file++) {
            spared = spares_inputs("--dump", found.gl_pathv[file], error);
        }
        globfree(&found);
        free(pattern);
    }
    return spared;
}

bool kb_outputs_try(const char *format, const kb_strings *paths, kb_error *error) {
    return kb_outputs_try_for(KB_REPORTS, format, paths, error);
}

bool kb_outputs_try_for(kb_content content, const char *format, const kb_strings *paths, kb_error *error) {
    bool usable = can_hold(format_named(format, error), content, error);
    for (size_t i = 0; usable && i < paths->count; i++) {
        usable = spares_inputs("-o", paths->items[i], error) &&
                 can_hold(format_of_path(paths->items[i], error), content, error);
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

static bool write_file(const kb_documents *documents, const output_format *format, const char *path,
                       kb_error *error) {
    kb_replacement file;
    if (!format || !kb_replace_begin(&file, path, error)) {
        return false;
    }
    kb_write_redacted(format->write, file.stream, documents);
    return kb_replace_finish(&file, error);
}

static bool print(const kb_documents *documents, const char *name, kb_error *error) {
    const output_format *format = format_named(name, error);
    if (!format) {
        return false;
    }
    kb_write_redacted(format->write, stdout, documents);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        return KB_FAIL(error, KB_EXIT_MACHINE, "can't write standard output: %s", strerror(errno));
    }
    return true;
}

/* JUnit is never a baseline, and an old file would show a run that went wrong as green. So it is always
 * replaced. */
static bool is_junit(const char *path) {
    kb_error ignored;
    const output_format *format = format_of_path(path, &ignored);
    return format && format->write == kb_write_junit;
}

static const double CHECKPOINT_SECONDS = 2;
static const double CHECKPOINT_SHARE = 0.01; /* of the run's time, at most */

static struct {
    char *path; /* NULL until one is saved */
    double begun, next;
} checkpoint;

/* NAME.EXT.partial, which a glob for the outputs misses. It is numbered where it would replace a file other
 * than this run's checkpoint. */
static char *partial_path(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    const int stem = (int)(dot ? (size_t)(dot - path) : strlen(path));
    char *partial = kb_format("%.*s%s.partial", stem, path, extension);
    struct stat file;
    for (int number = 2;
         lstat(partial, &file) == 0 && !(checkpoint.path && strcmp(partial, checkpoint.path) == 0);
         number++) {
        free(partial);
        partial = kb_format("%.*s%s.partial-%d", stem, path, extension, number);
    }
    return partial;
}

/* The first JSON file, or else the first file; NULL if all outputs are streams. */
static const char *checkpoint_neighbour(const kb_strings *paths) {
    const char *found = NULL;
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i], *dot = strrchr(path, '.');
        if (dot && kb_replace_makes_file(path)) {
            if (strcasecmp(dot, ".json") == 0) {
                return path;
            }
            found = found ? found : path;
        }
    }
    return found;
}

bool kb_checkpoint_due(const kb_strings *paths) {
    checkpoint.begun = kb_now_seconds();
    return checkpoint.begun >= checkpoint.next && checkpoint_neighbour(paths);
}

void kb_checkpoint_save(const kb_documents *so_far, const kb_strings *paths) {
    const char *neighbour = checkpoint_neighbour(paths);
    char *path = checkpoint.path || !neighbour ? kb_copy(checkpoint.path) : partial_path(neighbour, ".json");
    /* If the cause lasts, writing the outputs reports it. */
    kb_error ignored;
    for (size_t i = 0; i < paths->count; i++) {
        if (is_junit(paths->items[i]) && kb_replace_makes_file(paths->items[i])) {
            write_file(so_far, format_named("junit", &ignored), paths->items[i], &ignored);
        }
    }
    if (path && write_file(so_far, format_named("json", &ignored), path, &ignored) && !checkpoint.path) {
        checkpoint.path = kb_copy(path);
    }
    free(path);
    const double now = kb_now_seconds();
    checkpoint.next = now + fmax(CHECKPOINT_SECONDS, (now - checkpoint.begun) / CHECKPOINT_SHARE);
}

static void forget_checkpoint(void) {
    free(checkpoint.path);
    checkpoint.path = NULL;
}

static bool write_output(const kb_documents *documents, const char *path, const char *shortfall,
                         kb_strings *notes, kb_error *error) {
    const output_format *format = format_of_path(path, error);
    if (!format || !shortfall || is_junit(path) || !kb_replace_loses_content(path)) {
        return write_file(documents, format, path, error);
    }
    char *partial = partial_path(path, format->extension);
    const bool written = write_file(documents, format, partial, error);
    if (written) {
        KB_APPEND(
            notes->items, notes->count,
            kb_format("%s, so %s is kept as it was, and the result is in %s", shortfall, path, partial));
        if (checkpoint.path && strcmp(partial, checkpoint.path) == 0) {
            forget_checkpoint();
        }
    }
    free(partial);
    return written;
}

static bool wrote_outputs;

/* `shortfall` says why the documents mustn't replace a file, or is NULL. */
static bool write_all(const kb_documents *documents, const char *shortfall, const char *format,
                      const kb_strings *paths, kb_error *error) {
    survive_size_limit();
    wrote_outputs = true;
    kb_strings notes = {0};
    bool written = true;
    for (size_t i = 0; i <= paths->count; i++) {
        kb_error cause;
        /* Before printing, which a closed pipe may end. */
        if (i == paths->count && written && checkpoint.path) {
            unlink(checkpoint.path);
            forget_checkpoint();
        }
        if (i < paths->count ? write_output(documents, paths->items[i], shortfall, &notes, &cause)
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
    /* The notes come last, where a long table doesn't hide them. */
    for (size_t i = 0; i < notes.count; i++) {
        kb_note("%s", notes.items[i]);
    }
    if (checkpoint.path) {
        kb_note("the results up to the last checkpoint are in %s", checkpoint.path);
        forget_checkpoint();
    }
    kb_strings_free(&notes);
    return written;
}

bool kb_outputs_write_documents(const kb_documents *documents, const char *format, const kb_strings *paths,
                                kb_error *error) {
    return write_all(documents, NULL, format, paths, error);
}

/* The command may have ended before it knew all its inputs. None of those starts as kbench's JUnit does. */
static bool holds_something_else(const char *path) {
    if (!kb_replace_loses_content(path)) {
        return false;
    }
    char start[sizeof KB_JUNIT_START] = "";
    FILE *file = fopen(path, "rbe");
    const bool junit =
        file && fread(start, sizeof start - 1, 1, file) == 1 && strcmp(start, KB_JUNIT_START) == 0;
    if (file) {
        fclose(file);
    }
    return !junit;
}

void kb_outputs_write_error(const kb_error *error, const kb_strings *paths) {
    if (wrote_outputs) {
        return;
    }
    kb_error cause = *error, ignored;
    const bool usage = error->exit == KB_EXIT_USAGE;
    const kb_report report = {.complete = usage,
                              .usage_error = usage ? cause.message : NULL,
                              .stop_reason = !usage && *cause.message ? cause.message : NULL};
    const kb_documents documents = {.reports = &report, .report_count = 1};
    const output_format *junit = format_named("junit", &ignored);
    survive_size_limit();
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        if (is_junit(path) && !kb_is_input(path) && !holds_something_else(path)) {
            write_file(&documents, junit, path, &ignored);
        }
    }
}

/* One shard of several may rightly have nothing to run. */
static const char *shortfall_of(bool complete, size_t verdicts, size_t errors, const cJSON *shard,
                                bool misused) {
    if (!complete) {
        return "the run was stopped";
    }
    if (verdicts == 0 && (errors || !kb_shard_is_partial(shard))) {
        return "nothing ran";
    }
    return misused ? "not all that was asked for ran" : NULL;
}

bool kb_outputs_write(const kb_report *report, const char *format, const kb_strings *paths, kb_error *error) {
    const kb_documents documents = {.reports = report, .report_count = 1};
    const kb_tally tally = kb_tally_report(report);
    const char *shortfall =
        shortfall_of(report->complete, tally.statuses[KB_STATUS_PASS] + tally.statuses[KB_STATUS_FAIL],
                     tally.statuses[KB_STATUS_ERROR], report->shard, report->usage_error != NULL);
    return write_all(&documents, shortfall, format, paths, error);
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
    const char *shortfall = shortfall_of(comparison->complete, comparison->change_count,
                                         comparison->errors.count, comparison->shard, code == KB_EXIT_USAGE);
    if (!write_all(&documents, shortfall, format, paths, error)) {
        error->exit = code = kb_exit_worst(code, error->exit);
    }
    return code;
}
