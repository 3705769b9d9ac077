#include "base/files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

static char *find_line(FILE *file, const char *key) {
    const size_t key_length = strlen(key);
    char *line = NULL, *found = NULL;
    size_t capacity = 0;
    while (!found && getline(&line, &capacity, file) >= 0) {
        if (strncmp(line, key, key_length) != 0) {
            continue;
        }
        const size_t gap = strspn(line + key_length, " \t:");
        if (gap > 0 || key_length == 0) {
            line[strcspn(line, "\n")] = '\0';
            found = kb_copy(line + key_length + gap);
        }
    }
    free(line);
    return found;
}

char *kb_sysfile_text(const char *folder, const char *name, const char *key) {
    char *path = kb_format("%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    free(path);
    if (!file) {
        return NULL;
    }
    char *text = find_line(file, key);
    fclose(file);
    return text;
}

int64_t kb_sysfile_number(const char *folder, const char *name, const char *key, int64_t fallback) {
    char *text = kb_sysfile_text(folder, name, key), *end = NULL;
    if (!text) {
        return fallback;
    }
    const int64_t number = strtoll(text, &end, 0);
    const bool parsed = end != text;
    free(text);
    return parsed ? number : fallback;
}

char *kb_file_read(const char *path, size_t *size) {
    FILE *file = fopen(path, "rbe");
    struct stat status;
    char *bytes = NULL;
    if (file && fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode)) {
        bytes = kb_alloc((size_t)status.st_size + 1, 1);
        *size = fread(bytes, 1, (size_t)status.st_size, file);
    }
    if (file) {
        fclose(file);
    }
    return bytes;
}

bool kb_folder_make(const char *path, mode_t mode) {
    char *folder = kb_format("%s/", path);
    int cause = 0;
    for (char *slash = folder; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        cause = mkdir(folder, mode) == 0 || errno == EEXIST || cause ? cause : errno;
        *slash = '/';
    }
    const bool made = access(folder, W_OK) == 0;
    cause = cause ? cause : errno;
    free(folder);
    errno = cause;
    return made;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

void kb_folder_remove(const char *path) {
    nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

static struct identity {
    dev_t device;
    ino_t inode;
} * inputs;
static size_t input_count;

static bool is_listed(const struct stat *file) {
    for (size_t i = 0; i < input_count; i++) {
        if (inputs[i].device == file->st_dev && inputs[i].inode == file->st_ino) {
            return true;
        }
    }
    return false;
}

static void add(const struct stat *file) {
    if (S_ISREG(file->st_mode) && !is_listed(file)) {
        KB_APPEND(inputs, input_count, (struct identity){file->st_dev, file->st_ino});
    }
}

void kb_inputs_add(const char *path) {
    struct stat file;
    if (path && strcmp(path, "-") == 0) {
        kb_inputs_add_stream(stdin);
    } else if (path && stat(path, &file) == 0) {
        add(&file);
    }
}

void kb_inputs_add_stream(FILE *file) {
    struct stat status;
    if (fstat(fileno(file), &status) == 0) {
        add(&status);
    }
}

/* Which libraries a worker will load isn't known beforehand, so every program and library counts. */
static bool is_code(const char *path) {
    char magic[SELFMAG] = "";
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    const bool code = read(file, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
    close(file);
    return code;
}

bool kb_is_input(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && (is_listed(&file) || is_code(path));
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* Without links, and ending in a slash. The root stands in for one that can't be found. */
static char *real_folder(const char *path) {
    char *real = path ? realpath(path, NULL) : NULL;
    char *folder = kb_format("%s/", real && real[1] ? real : "");
    free(real);
    return folder;
}

/* The length of the deepest folder that holds both; 1 is the root. */
static size_t shared_length(const char *first, const char *second) {
    size_t shared = 0;
    for (size_t i = 0; first[i] && first[i] == second[i]; i++) {
        shared = first[i] == '/' ? i + 1 : shared;
    }
    return shared;
}

/* Up from `here` to the folder that its first `shared` bytes name, and then down. */
static void print_relative(FILE *out, const char *here, size_t shared, const char *folder) {
    for (const char *at = here + shared; *at; at++) {
        fputs(*at == '/' ? "../" : "", out);
    }
    fprintf(out, "%s%s", here[shared] ? "" : "./", folder + shared);
}

/* These name nobody, and mean the same on other machines. */
static bool is_system_folder(const char *folder) {
    static const char *const roots[] = {"/usr/", "/bin/", "/sbin/", "/lib/", "/lib64/", "/etc/"};
    bool found = false;
    for (size_t i = 0; i < KB_COUNT(roots); i++) {
        found |= starts_with(folder, roots[i]);
    }
    return found;
}

static const char *copies;

void kb_paths_set_copies(const char *folder) {
    copies = folder;
}

/* From the working folder or from home, whichever shares more with it. If both share only the root, `hide`
 * leaves it out. */
static void print_folder(FILE *out, const char *written, bool hide) {
    char *folder = real_folder(written), *here = real_folder("."), *home = real_folder(getenv("HOME"));
    const size_t shared = shared_length(folder, here), in_home = starts_with(folder, home) ? strlen(home) : 1;
    const char *typed_home = getenv("HOME");
    const bool linked_from_home = typed_home && strlen(typed_home) > 1 && starts_with(written, typed_home) &&
                                  written[strlen(typed_home)] == '/';
    const bool below = here[shared] == '\0';
    const char *in_copy = copies && starts_with(folder, copies) ? strchr(folder + strlen(copies), '/') : NULL;
    if (in_copy) {
        fprintf(out, ".%s", in_copy);
    } else if (in_home > 1 && in_home >= shared + below) {
        fprintf(out, "~/%s", folder + in_home);
    } else if (shared > 1) {
        print_relative(out, here, shared, folder);
    } else if (linked_from_home) {
        fprintf(out, "~%s", written + strlen(typed_home));
    } else if (!hide && is_system_folder(written)) {
        fputs(written, out);
    } else if (!hide) {
        print_relative(out, here, 1, written);
    }
    free(home);
    free(here);
    free(folder);
}

/* The longest start of `text` that is a folder, up to its slash. Asking the file system finds where a path
 * with spaces ends, and spares what only looks like one, such as the name of a node in a model. */
static size_t folder_length(const char *text) {
    char folder[PATH_MAX];
    struct stat status;
    size_t length = 1;
    for (const char *slash = text; (slash = strchr(slash + 1, '/')) && slash - text < PATH_MAX - 1;) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - text + 1), text);
        if (stat(folder, &status) != 0) {
            break;
        }
        length = (size_t)(slash - text) + 1;
    }
    return length;
}

static bool starts_path(const char *text, const char *at) {
    const bool same_everywhere =
        starts_with(at, "/dev/") || starts_with(at, "/proc/") || starts_with(at, "/sys/");
    return at[0] == '/' && (at == text || strchr(" \t\n\"'`([<=,:", at[-1])) && !same_everywhere &&
           !(at > text && at[-1] == ':' && at[1] == '/');
}

static char *rewrite(const char *text, bool hide) {
    kb_text rewritten;
    FILE *out = kb_text_open(&rewritten);
    for (const char *at = text; *at;) {
        const size_t length = *at == '/' && starts_path(text, at) ? folder_length(at) : 1;
        if (length == 1) {
            fputc_unlocked(*at++, out);
            continue;
        }
        char *folder = kb_format("%.*s", (int)length, at);
        const bool of_libraries = starts_with(folder, "/usr/lib") || starts_with(folder, "/lib");
        if (!(hide && of_libraries)) {
            print_folder(out, folder, hide);
        }
        free(folder);
        at += length;
    }
    return kb_text_close(&rewritten);
}

char *kb_paths_shortened(const char *text) {
    return rewrite(text, false);
}

char *kb_paths_hidden(const char *text) {
    return rewrite(text, true);
}

char *kb_path_expanded(const char *path) {
    const char *home = getenv("HOME");
    return home && starts_with(path, "~/") ? kb_format("%s%s", home, path + 1) : kb_copy(path);
}

void kb_write_shell_word(FILE *out, const char *lead, const char *word) {
    if (word) {
        char *quoted = kb_shell_word(word);
        fprintf(out, "%s%s", lead, quoted);
        free(quoted);
    }
}

void kb_write_shell_paths(FILE *out, const char *lead, const char *word) {
    if (!word) {
        return;
    }
    char *text = kb_paths_shortened(word), *piece = text;
    fputs(lead, out);
    for (char *at = text; (at = strstr(at, "~/")); at++) {
        if (at == text || strchr(" =:,", at[-1])) {
            *at = '\0';
            kb_write_shell_word(out, "", *piece ? piece : NULL);
            fputs("\"$HOME\"", out);
            piece = at + 1;
        }
    }
    kb_write_shell_word(out, "", piece);
    free(text);
}
