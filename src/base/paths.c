#include "base/paths.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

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

/* From the working folder or from home, whichever shares more with it. False if both share only the root. */
static bool print_nearby(FILE *out, const char *written) {
    char *folder = real_folder(written), *here = real_folder("."), *home = real_folder(getenv("HOME"));
    const size_t shared = shared_length(folder, here), in_home = starts_with(folder, home) ? strlen(home) : 1;
    const char *typed_home = getenv("HOME");
    const bool linked_from_home = typed_home && strlen(typed_home) > 1 && starts_with(written, typed_home) &&
                                  written[strlen(typed_home)] == '/';
    const bool below = here[shared] == '\0';
    if (in_home > 1 && in_home >= shared + below) {
        fprintf(out, "~/%s", folder + in_home);
    } else if (shared > 1) {
        for (const char *at = here + shared; *at; at++) {
            fputs(*at == '/' ? "../" : "", out);
        }
        fprintf(out, "%s%s", below ? "./" : "", folder + shared);
    } else if (linked_from_home) {
        fprintf(out, "~%s", written + strlen(typed_home));
    }
    free(home);
    free(here);
    free(folder);
    return in_home > 1 || shared > 1 || linked_from_home;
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
        const bool of_system = starts_with(folder, "/usr/lib") || starts_with(folder, "/lib");
        if (!(hide && of_system) && !print_nearby(out, folder) && !hide) {
            fputs(folder, out);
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
