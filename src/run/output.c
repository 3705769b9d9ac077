#include "run/output.h"

#include <errno.h>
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
#include "model/coverage.h"

static bool write_file(const kb_documents *documents, const kb_output_format *format, const char *path,
                       kb_error *error) {
    kb_text text;
    kb_write_redacted(format->write, kb_text_open(&text), documents);
    char *bytes = kb_text_close(&text);
    const bool written = kb_destination_write(path, bytes, text.length, error);
    free(bytes);
    return written;
}

static bool print(const kb_documents *documents, const char *name, kb_error *error) {
    const kb_output_format *format = kb_format_named(name, 0, error);
    if (!format) {
        return false;
    }
    kb_write_redacted(format->write, stdout, documents);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        return KB_FAIL(error, KB_EXIT_MACHINE, "can't write standard output: %s", strerror(errno));
    }
    return true;
}

/* NULL unless `path` is a status file. */
static const kb_output_format *status_format(const char *path) {
    kb_error ignored;
    const kb_output_format *format = kb_format_of_path(path, 0, &ignored);
    return format && format->status_start ? format : NULL;
}

static const double CHECKPOINT_SECONDS = 2;
static const double CHECKPOINT_SHARE = 0.01; /* of the run's time, at most */

/* NAME.EXT.partial, which a glob for the outputs misses. It is numbered where it would replace a file other
 * than this run's checkpoint. */
static char *partial_path(const kb_outputs *outputs, const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    const int stem = (int)(dot ? (size_t)(dot - path) : strlen(path));
    char *partial = kb_format("%.*s%s.partial", stem, path, extension);
    struct stat file;
    for (int number = 2;
         lstat(partial, &file) == 0 && !(outputs->checkpoint && strcmp(partial, outputs->checkpoint) == 0);
         number++) {
        free(partial);
        partial = kb_format("%.*s%s.partial-%d", stem, path, extension, number);
    }
    return partial;
}

/* The first file that kbench could read back, or else the first file; NULL if all outputs are streams. */
static const char *checkpoint_neighbour(const kb_strings *paths) {
    const char *found = NULL;
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i], *dot = strrchr(path, '.');
        if (dot && !kb_destination_is_stream(path)) {
            if (strcasecmp(dot, kb_stored_format()->extension) == 0) {
                return path;
            }
            found = found ? found : path;
        }
    }
    return found;
}

bool kb_checkpoint_due(kb_outputs *outputs) {
    outputs->checkpoint_begun = kb_now_seconds();
    return outputs->checkpoint_begun >= outputs->next_checkpoint && checkpoint_neighbour(&outputs->paths);
}

void kb_checkpoint_save(kb_outputs *outputs, const kb_documents *so_far) {
    const kb_strings *paths = &outputs->paths;
    const char *neighbour = checkpoint_neighbour(paths);
    char *path = outputs->checkpoint || !neighbour
                     ? kb_copy(outputs->checkpoint)
                     : partial_path(outputs, neighbour, kb_stored_format()->extension);
    /* If the cause lasts, writing the outputs reports it. */
    kb_error ignored;
    for (size_t i = 0; i < paths->count; i++) {
        const kb_output_format *status = status_format(paths->items[i]);
        if (status && !kb_destination_is_stream(paths->items[i])) {
            write_file(so_far, status, paths->items[i], &ignored);
        }
    }
    if (path && write_file(so_far, kb_stored_format(), path, &ignored) && !outputs->checkpoint) {
        outputs->checkpoint = kb_copy(path);
    }
    free(path);
    const double now = kb_now_seconds();
    outputs->next_checkpoint =
        now + fmax(CHECKPOINT_SECONDS, (now - outputs->checkpoint_begun) / CHECKPOINT_SHARE);
}

static void forget_checkpoint(kb_outputs *outputs) {
    free(outputs->checkpoint);
    outputs->checkpoint = NULL;
}

static bool write_output(kb_outputs *outputs, const kb_documents *documents, const char *path,
                         const char *shortfall, kb_strings *notes, kb_error *error) {
    const kb_output_format *format = kb_format_of_path(path, 0, error);
    if (!format || !shortfall || format->status_start || !kb_destination_has_content(path)) {
        return format && write_file(documents, format, path, error);
    }
    char *partial = partial_path(outputs, path, format->extension);
    const bool written = write_file(documents, format, partial, error);
    if (written) {
        KB_APPEND(
            notes->items, notes->count,
            kb_format("%s, so %s is kept as it was, and the result is in %s", shortfall, path, partial));
        if (outputs->checkpoint && strcmp(partial, outputs->checkpoint) == 0) {
            forget_checkpoint(outputs);
        }
    }
    free(partial);
    return written;
}

/* `shortfall` says why the documents mustn't replace a file, or is NULL. */
static bool write_all(kb_outputs *outputs, const kb_documents *documents, const char *shortfall,
                      kb_error *error) {
    const kb_strings *paths = &outputs->paths;
    outputs->written = true;
    kb_strings notes = {0};
    bool written = true;
    for (size_t i = 0; i <= paths->count; i++) {
        kb_error cause;
        /* Before printing, which a closed pipe may end. */
        if (i == paths->count && written && outputs->checkpoint) {
            unlink(outputs->checkpoint);
            forget_checkpoint(outputs);
        }
        if (i < paths->count ? write_output(outputs, documents, paths->items[i], shortfall, &notes, &cause)
                             : print(documents, outputs->format, &cause)) {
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
    if (outputs->checkpoint) {
        kb_note("the results up to the last checkpoint are in %s", outputs->checkpoint);
    }
    kb_strings_free(&notes);
    return written;
}

bool kb_outputs_write_documents(kb_outputs *outputs, const kb_documents *documents, kb_error *error) {
    return write_all(outputs, documents, NULL, error);
}

/* The command may have ended before it knew all its inputs. None of those starts as a status file does. */
static bool holds_something_else(const char *path, const char *start) {
    if (!kb_destination_has_content(path)) {
        return false;
    }
    FILE *file = fopen(path, "rbe");
    while (file && *start && fgetc(file) == (unsigned char)*start) {
        start++;
    }
    if (file) {
        fclose(file);
    }
    return *start != '\0';
}

void kb_outputs_write_error(const kb_error *error, const kb_strings *paths) {
    signal(SIGXFSZ, SIG_IGN); /* as kb_outputs_try would have */
    kb_error cause = *error, ignored;
    const bool usage = error->exit == KB_EXIT_USAGE;
    const kb_report report = {.complete = usage,
                              .usage_error = usage ? cause.message : NULL,
                              .stop_reason = !usage && *cause.message ? cause.message : NULL};
    const kb_documents documents = {.reports = &report, .report_count = 1};
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        const kb_output_format *status = status_format(path);
        if (status && !kb_is_input(path) && !holds_something_else(path, status->status_start)) {
            write_file(&documents, status, path, &ignored);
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

bool kb_outputs_write(kb_outputs *outputs, const kb_report *report, kb_error *error) {
    const kb_documents documents = {.reports = report, .report_count = 1, .verbose = outputs->verbose};
    const kb_tally tally = kb_tally_report(report);
    const char *shortfall =
        shortfall_of(report->complete, tally.statuses[KB_STATUS_PASS] + tally.statuses[KB_STATUS_FAIL],
                     tally.statuses[KB_STATUS_ERROR], report->shard, report->usage_error != NULL);
    return write_all(outputs, &documents, shortfall, error);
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

kb_exit kb_outputs_gate(kb_outputs *outputs, const kb_comparison *comparison, kb_error *error) {
    const kb_documents documents = {
        .comparisons = comparison, .comparison_count = 1, .verbose = outputs->verbose};
    const bool table = kb_format_named(outputs->format, 0, error) == kb_format_named(NULL, 0, error);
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
    if (!write_all(outputs, &documents, shortfall, error)) {
        error->exit = code = kb_exit_worst(code, error->exit);
    }
    return code;
}
