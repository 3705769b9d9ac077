#include "run/destination.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/system.h"
#include "kbench/random.h"

/* Runs that start in one second, even in containers that share a folder, differ in this. */
static unsigned random_tag(void) {
    return (unsigned)kb_random_at((uint64_t)kb_now_ns(), (uint64_t)getpid());
}

static bool cannot_write(const char *path, int cause, kb_error *error) {
    return KB_FAIL(error, KB_EXIT_MACHINE, "can't write %s: %s", path,
                   cause == ENOENT ? "its folder doesn't exist" : strerror(cause));
}

/* Standard output or error, if that is this file; else -1. */
static int own_stream(const char *path) {
    struct stat file, stream;
    for (int own = STDOUT_FILENO; own <= STDERR_FILENO && stat(path, &file) == 0; own++) {
        if (fstat(own, &stream) == 0 && stream.st_dev == file.st_dev && stream.st_ino == file.st_ino) {
            return own;
        }
    }
    return -1;
}

bool kb_destination_is_stream(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && (!S_ISREG(file.st_mode) || file.st_nlink == 0 || own_stream(path) >= 0);
}

bool kb_destination_has_content(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && file.st_size > 0 && !kb_destination_is_stream(path);
}

static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

/* Unlike realpath, this also follows a link to a file that doesn't exist yet. */
static char *link_target(const char *path, int most_links) {
    char link[PATH_MAX];
    const int length = (int)readlink(path, link, sizeof link);
    if (length <= 0 || most_links == 0) {
        return kb_copy(path);
    }
    char *next = kb_format("%.*s%.*s", link[0] == '/' ? 0 : folder_length(path), path, length, link);
    char *target = link_target(next, most_links - 1);
    free(next);
    return target;
}

/* Closes the file, which may be -1. Returns 0, or the cause of failure. */
static int fill(int file, const char *bytes, size_t size, bool sync) {
    FILE *stream = file < 0 ? NULL : fdopen(file, "w");
    if (!stream) {
        return errno;
    }
    const int cause = fwrite(bytes, 1, size, stream) == size && fflush(stream) == 0 &&
                              (!sync || fsync(file) == 0 || errno == EINVAL)
                          ? 0
                          : errno;
    return fclose(stream) == 0 || cause ? cause : errno;
}

/* Through a temporary file beside it, which a trial only removes. */
static int replace(const char *path, const char *bytes, size_t size, bool trial) {
    char *target = link_target(path, MAXSYMLINKS);
    char *temporary = kb_format("%.*s.kbench-%08x.tmp", folder_length(target), target, random_tag());
    struct stat old;
    const bool exists = stat(target, &old) == 0;
    const int file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
    if (exists && file >= 0) {
        fchmod(file, old.st_mode & 0777);
    }
    int cause = fill(file, bytes, size, !trial);
    if (!cause && !trial && rename(temporary, target) != 0) {
        cause = errno;
    }
    if (file >= 0 && (cause || trial)) {
        unlink(temporary);
    }
    free(temporary);
    free(target);
    return cause;
}

/* A rename would replace even a file that is read-only. */
static bool may_write(const char *path, kb_error *error) {
    struct stat file;
    if (stat(path, &file) == 0 && S_ISDIR(file.st_mode)) {
        return cannot_write(path, EISDIR, error);
    }
    return own_stream(path) >= 0 || access(path, W_OK) == 0 || errno == ENOENT ||
           cannot_write(path, errno, error);
}

bool kb_destination_write(const char *path, const char *bytes, size_t size, kb_error *error) {
    if (!may_write(path, error)) {
        return false;
    }
    int cause = 0;
    if (kb_destination_is_stream(path)) {
        /* Opened anew, a file that is standard output would be written from its start. */
        const int own = own_stream(path);
        const int file =
            own >= 0 ? fcntl(own, F_DUPFD_CLOEXEC, 0) : open(path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY);
        cause = fill(file, bytes, size, false);
    } else {
        cause = replace(path, bytes, size, false);
    }
    return !cause || cannot_write(path, cause, error);
}

/* One byte shows up a full disk. Opening a pipe would block, and closing it would end its reader. */
static bool try_writing(const char *path, kb_error *error) {
    if (!may_write(path, error)) {
        return false;
    }
    const int cause = kb_destination_is_stream(path) ? 0 : replace(path, "\n", 1, true);
    return !cause || cannot_write(path, cause, error);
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
        char *escaped = kb_glob_escaped(folder), *pattern = kb_format("%s/%s", escaped, files[i]);
        free(escaped);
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

bool kb_outputs_try(const kb_outputs *outputs, kb_content content, kb_error *error) {
    /* Past a file size limit, a write should fail with its cause, not kill the process. */
    signal(SIGXFSZ, SIG_IGN);
    const kb_strings *paths = &outputs->paths;
    bool usable = kb_format_named(outputs->format, content, error) != NULL;
    for (size_t i = 0; usable && i < paths->count; i++) {
        usable =
            spares_inputs("-o", paths->items[i], error) && kb_format_of_path(paths->items[i], content, error);
    }
    for (size_t i = 0; usable && i < paths->count; i++) {
        usable = try_writing(paths->items[i], error);
    }
    return usable;
}

/* Ends in a slash. The XDG Base Directory Specification says to ignore a relative path. */
static char *results_folder(kb_error *error) {
    if ((mkdir("results", 0777) == 0 || errno == EEXIST) && access("results/", W_OK) == 0) {
        return kb_copy("results/");
    }
    const int cause = errno;
    const char *state = getenv("XDG_STATE_HOME");
    char *folder = state && *state == '/' ? kb_format("%s/kbench/results/", state)
                                          : kb_path_expanded("~/.local/state/kbench/results/");
    if (*folder == '/' && kb_folder_make(folder, 0700)) {
        kb_note("can't write to results/ here (%s), so the report goes to %s", strerror(cause), folder);
        return folder;
    }
    kb_error_set(error, KB_EXIT_MACHINE, "can't write to results/ (%s), nor to %s; name a place with -o",
                 strerror(cause), folder);
    free(folder);
    return NULL;
}

bool kb_outputs_default(kb_outputs *outputs, const char *stem, kb_error *error) {
    char *folder = results_folder(error);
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
    const unsigned tag = random_tag();
    for (const kb_output_format *format = kb_formats; format->name; format++) {
        if (format->by_default) {
            KB_APPEND(outputs->paths.items, outputs->paths.count,
                      kb_format("%s%s-%s-%08x%s", folder, name, stamp, tag, format->extension));
        }
    }
    free(folder);
    return true;
}

void kb_outputs_free(kb_outputs *outputs) {
    kb_strings_free(&outputs->paths);
    free(outputs->checkpoint);
}
