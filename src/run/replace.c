#include "run/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum {
    MAX_LINKS = 40 /* as in Linux */
};

static bool cannot_write(const char *path, int cause, kb_error *error) {
    return KB_FAIL(error, KB_EXIT_MACHINE, "can't write %s: %s", path,
                   cause == ENOENT ? "its folder doesn't exist" : strerror(cause ? cause : EIO));
}

static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

/* Unlike realpath, this also follows a link to a file that doesn't exist yet. */
static char *follow_links(const char *path) {
    char *current = kb_copy(path);
    for (int i = 0; i < MAX_LINKS; i++) {
        char link[PATH_MAX];
        ssize_t length = readlink(current, link, sizeof link);
        if (length <= 0) {
            break;
        }
        char *next =
            kb_format("%.*s%.*s", link[0] == '/' ? 0 : folder_length(current), current, (int)length, link);
        free(current);
        current = next;
    }
    return current;
}

/* The descriptor of standard output or error, if that is this file; else -1. */
static int own_stream(const struct stat *file) {
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        struct stat stream;
        if (fstat(descriptor, &stream) == 0 && stream.st_dev == file->st_dev &&
            stream.st_ino == file->st_ino) {
            return descriptor;
        }
    }
    return -1;
}

static bool is_written_in_place(const struct stat *file) {
    return !S_ISREG(file->st_mode) || file->st_nlink == 0 || own_stream(file) >= 0;
}

/* st_mode is 0 for a file that doesn't exist yet. */
static bool inspect(const char *path, struct stat *file, kb_error *error) {
    if (stat(path, file) != 0) {
        *file = (struct stat){0};
        return errno == ENOENT || cannot_write(path, errno, error);
    }
    if (S_ISDIR(file->st_mode)) {
        return cannot_write(path, EISDIR, error);
    }
    return own_stream(file) >= 0 || access(path, W_OK) == 0 || cannot_write(path, errno, error);
}

bool kb_replace_makes_file(const char *path) {
    struct stat file;
    return stat(path, &file) != 0 || !is_written_in_place(&file);
}

bool kb_replace_loses_content(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && !is_written_in_place(&file) && file.st_size > 0;
}

static int open_in_place(const char *path, const struct stat *file) {
    int own = own_stream(file);
    return own >= 0 ? fcntl(own, F_DUPFD_CLOEXEC, 0) : open(path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY);
}

/* Not mkstemp, whose files ignore the umask. */
static int open_temporary(kb_replacement *file, const struct stat *old) {
    file->target = follow_links(file->path);
    mode_t mode = old->st_mode ? old->st_mode & 0777 : 0666;
    for (int attempt = 0;; attempt++) {
        file->temporary = kb_format("%.*s.kbench-%d-%d.tmp", folder_length(file->target), file->target,
                                    (int)getpid(), attempt);
        int descriptor = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (descriptor >= 0) {
            if (old->st_mode) {
                fchmod(descriptor, mode);
            }
            return descriptor;
        }
        int cause = errno;
        free(file->temporary);
        file->temporary = NULL;
        errno = cause;
        if (cause != EEXIST) {
            return -1;
        }
    }
}

static void release(kb_replacement *file, bool keep) {
    if (file->temporary && !keep) {
        unlink(file->temporary);
    }
    free(file->temporary);
    free(file->target);
    *file = (kb_replacement){0};
}

bool kb_replace_begin(kb_replacement *file, const char *path, kb_error *error) {
    *file = (kb_replacement){.path = path};
    struct stat old;
    if (!inspect(path, &old, error)) {
        return false;
    }
    int descriptor =
        old.st_mode && is_written_in_place(&old) ? open_in_place(path, &old) : open_temporary(file, &old);
    file->stream = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!file->stream) {
        cannot_write(path, errno, error);
        if (descriptor >= 0) {
            close(descriptor);
        }
        release(file, false);
        return false;
    }
    return true;
}

bool kb_replace_finish(kb_replacement *file, kb_error *error) {
    bool written = fflush(file->stream) == 0 && !ferror(file->stream) &&
                   (!file->temporary || fsync(fileno(file->stream)) == 0 || errno == EINVAL);
    int cause = errno;
    bool closed = fclose(file->stream) == 0;
    bool done = written && closed && (!file->temporary || rename(file->temporary, file->target) == 0);
    if (!done) {
        cannot_write(file->path, written ? errno : cause, error);
    }
    release(file, done);
    return done;
}

bool kb_replace_try(const char *path, kb_error *error) {
    struct stat old;
    if (!inspect(path, &old, error)) {
        return false;
    }
    /* Opening a pipe would block, and closing it would end its reader. */
    if (old.st_mode && is_written_in_place(&old)) {
        return true;
    }
    kb_replacement file;
    if (!kb_replace_begin(&file, path, error)) {
        return false;
    }
    /* One byte shows up a full disk. */
    bool room = fputc('\n', file.stream) != EOF;
    room = (fclose(file.stream) == 0 && room) || cannot_write(path, errno, error);
    release(&file, false);
    return room;
}
