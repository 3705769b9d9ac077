#include "compile/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/text.h"

enum {
    MOST_BYTES = 256 << 20,
    DAY = 24 * 60 * 60,
    KEPT_DAYS = 30,
    LONGEST_RUN_DAYS = 7,
    KEY_DIGITS = 16,
};

/* What lies there gets run, so no other user may be able to change it, or to swap a folder above it. */
static bool is_private(const char *real) {
    struct stat folder;
    bool safe = stat(real, &folder) == 0 && S_ISDIR(folder.st_mode) && folder.st_uid == geteuid() &&
                !(folder.st_mode & (S_IWGRP | S_IWOTH)) && access(real, W_OK) == 0;
    char *above = kb_copy(real);
    for (char *slash = NULL; safe && (slash = strrchr(above, '/')) != above;) {
        *slash = '\0';
        safe = stat(above, &folder) == 0 && (folder.st_uid == geteuid() || folder.st_uid == 0) &&
               (!(folder.st_mode & S_IWOTH) || folder.st_mode & S_ISVTX);
    }
    free(above);
    return safe;
}

/* Frees `path`. */
static char *private_folder(char *path) {
    kb_folder_make(path, S_IRWXU);
    char *real = realpath(path, NULL);
    free(path);
    if (real && !is_private(real)) {
        free(real);
        return NULL;
    }
    return real;
}

static int64_t bytes_below(int parent, const char *name) {
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        return 0;
    }
    int64_t bytes = status.st_size;
    DIR *folder = S_ISDIR(status.st_mode) ? fdopendir(openat(parent, name, O_RDONLY | O_CLOEXEC)) : NULL;
    for (const struct dirent *item = NULL; folder && (item = readdir(folder));) {
        bytes += item->d_name[0] == '.' ? 0 : bytes_below(dirfd(folder), item->d_name);
    }
    if (folder) {
        closedir(folder);
    }
    return bytes;
}

typedef struct entry {
    char *path;
    time_t used;
} entry;

static int newest_first(const void *first, const void *second) {
    const time_t a = ((const entry *)first)->used, b = ((const entry *)second)->used;
    return (a < b) - (a > b);
}

/* Beside other runs, only what none of them can be using goes. */
static void prune(const char *root, bool alone) {
    entry *entries = NULL;
    size_t count = 0;
    DIR *folder = opendir(root);
    for (const struct dirent *item = NULL; folder && (item = readdir(folder));) {
        struct stat status;
        const bool ours = strspn(item->d_name, "0123456789abcdef") == KEY_DIGITS ||
                          strncmp(item->d_name, "draft.", strlen("draft.")) == 0;
        if (ours && fstatat(dirfd(folder), item->d_name, &status, 0) == 0) {
            KB_APPEND(entries, count, (entry){kb_format("%s/%s", root, item->d_name), status.st_mtime});
        }
    }
    if (folder) {
        closedir(folder);
    }
    if (entries) {
        qsort(entries, count, sizeof *entries, newest_first);
    }
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const time_t days = (time(NULL) - entries[i].used) / DAY;
        bytes += bytes_below(AT_FDCWD, entries[i].path);
        if (days >= KEPT_DAYS || (bytes > MOST_BYTES && (alone || days >= LONGEST_RUN_DAYS))) {
            /* Renamed first, so that an interruption leaves no half of an entry. */
            char *draft = kb_format("%s/draft.%ld", root, (long)getpid());
            rename(entries[i].path, draft);
            kb_folder_remove(draft);
            free(draft);
        }
        free(entries[i].path);
    }
    free(entries);
}

bool kb_cache_open(kb_cache *cache, kb_error *error) {
    if (cache->folder) {
        return true;
    }
    const char *chosen = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    cache->folder = chosen && *chosen == '/' ? private_folder(kb_format("%s/kbench/", chosen))
                    : home && *home == '/'   ? private_folder(kb_format("%s/.cache/kbench/", home))
                                             : NULL;
    /* Containers and batch jobs often have no home to write to. */
    if (!cache->folder && !(cache->folder = private_folder(kb_format("/tmp/kbench-%u/", geteuid())))) {
        return KB_FAIL(
            error, KB_EXIT_MACHINE,
            "there is no folder to compile in; set XDG_CACHE_HOME to one that only you can write to");
    }
    cache->lock = open(cache->folder, O_RDONLY | O_CLOEXEC);
    prune(cache->folder, flock(cache->lock, LOCK_EX | LOCK_NB) == 0);
    flock(cache->lock, LOCK_SH);
    return true;
}

void kb_cache_close(kb_cache *cache) {
    if (cache->folder) {
        close(cache->lock);
        free(cache->folder);
    }
    *cache = (kb_cache){0};
}

static char *entry_path(const kb_cache *cache, uint64_t key) {
    return kb_format("%s/%0*" PRIx64, cache->folder, KEY_DIGITS, key);
}

char *kb_cache_find(const kb_cache *cache, uint64_t key, const char *name) {
    char *folder = entry_path(cache, key), *path = kb_format("%s%s%s", folder, *name ? "/" : "", name);
    /* The folder's time tells when it was last used. The file's must stay, as it tells of a rebuild. */
    const bool found = utimensat(AT_FDCWD, folder, NULL, 0) == 0 && access(path, R_OK) == 0;
    free(folder);
    if (!found) {
        free(path);
    }
    return found ? path : NULL;
}

static char *refuse(const kb_cache *cache, int cause, kb_error *error) {
    kb_error_set(error, KB_EXIT_MACHINE, "can't write to %s: %s", cache->folder, strerror(cause));
    return NULL;
}

char *kb_cache_draft(const kb_cache *cache, kb_error *error) {
    char *path = kb_format("%s/draft.XXXXXX", cache->folder);
    if (mkdtemp(path)) {
        return path;
    }
    refuse(cache, errno, error);
    free(path);
    return NULL;
}

char *kb_cache_commit(const kb_cache *cache, const char *draft, uint64_t key, const char *name,
                      kb_error *error) {
    char *folder = entry_path(cache, key);
    const int cause = rename(draft, folder) == 0 ? ENOENT : errno;
    free(folder);
    kb_folder_remove(draft);
    char *path = kb_cache_find(cache, key, name);
    return path ? path : refuse(cache, cause, error);
}

static bool write_file(const char *draft, const kb_embedded_file *file) {
    char *path = kb_format("%s/%s", draft, file->name);
    char *folder = kb_format("%.*s", (int)(strrchr(path, '/') - path), path);
    kb_folder_make(folder, S_IRWXU);
    free(folder);
    FILE *out = fopen(path, "wbe");
    free(path);
    const bool written = out && fwrite(file->bytes, 1, file->size, out) == file->size;
    return out && fclose(out) == 0 && written;
}

static bool is_intact(const kb_cache *cache, uint64_t key, const kb_embedded_file *file) {
    char *path = kb_cache_find(cache, key, file->name);
    struct stat status;
    const bool intact = path && stat(path, &status) == 0 && (size_t)status.st_size == file->size;
    free(path);
    return intact;
}

char *kb_cache_store(const kb_cache *cache, const kb_embedded_file *files, kb_error *error) {
    uint64_t key = KB_HASH_START;
    for (const kb_embedded_file *file = files; file->name; file++) {
        key = kb_hash(kb_hash(key, file->name, strlen(file->name) + 1), file->bytes, file->size + 1);
    }
    char *found = kb_cache_find(cache, key, "");
    /* A cleaner of old files may have taken some. */
    for (const kb_embedded_file *file = files; found && file->name; file++) {
        if (!is_intact(cache, key, file)) {
            kb_folder_remove(found);
            free(found);
            found = NULL;
        }
    }
    char *draft = found ? NULL : kb_cache_draft(cache, error);
    if (!draft) {
        return found;
    }
    const kb_embedded_file *file = files;
    while (file->name && write_file(draft, file)) {
        file++;
    }
    found = file->name ? refuse(cache, errno, error) : kb_cache_commit(cache, draft, key, "", error);
    kb_folder_remove(draft);
    free(draft);
    return found;
}
