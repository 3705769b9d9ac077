#include "supervisor/library_name.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "protocol/protocol.h"

char *kb_own_path(void) {
    char *path = realpath("/proc/self/exe", NULL);
    return path ? path : kb_copy((const char *)getauxval(AT_EXECFN)); // NOLINT(performance-no-int-to-ptr)
}

static bool is_file(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && !S_ISDIR(file.st_mode);
}

/* Beside the binary's real file, both in the build folder and where `make install` puts them. */
static char *shipped_plugin(const char *name) {
    char *self = kb_own_path();
    const char *slash = strrchr(self, '/');
    char *path = kb_format("%.*splugins/%s.so", slash ? (int)(slash - self + 1) : 0, self, name);
    free(self);
    return path;
}

bool kb_library_is_shipped(const char *path) {
    char *name = kb_library_short_name(path), *shipped = shipped_plugin(name);
    struct stat file, ours;
    const bool same = stat(path, &file) == 0 && stat(shipped, &ours) == 0 && file.st_dev == ours.st_dev &&
                      file.st_ino == ours.st_ino;
    free(shipped);
    free(name);
    return same;
}

const char *kb_built_find(const kb_built_list *built, const char *argument) {
    for (size_t i = 0; built && i < built->count; i++) {
        if (strcmp(built->items[i].argument, argument) == 0) {
            return built->items[i].library;
        }
    }
    return NULL;
}

void kb_built_free(kb_built_list *built) {
    for (size_t i = 0; i < built->count; i++) {
        free(built->items[i].argument);
        free(built->items[i].library);
    }
    free(built->items);
    *built = (kb_built_list){0};
}

bool kb_library_resolve(const kb_built_list *built, const char *argument, char **label, char **library,
                        kb_error *error) {
    const char *path = argument;
    const size_t label_length = strcspn(argument, "=/");
    if (argument[label_length] == '=' && !is_file(argument)) {
        *label = kb_format("%.*s", (int)label_length, argument);
        path += label_length + 1;
    }
    if (!*path || (*label && !**label)) {
        return KB_FAIL(error, KB_EXIT_USAGE, "expected [LABEL=]PATH");
    }
    if ((*library = kb_copy(kb_built_find(built, argument)))) {
        return true;
    }
    if (strchr(path, '/')) {
        *library = kb_copy(path);
        return access(path, F_OK) == 0 || KB_FAIL(error, KB_EXIT_USAGE, "%s", strerror(errno));
    }
    if (is_file(path) || strchr(path, '.')) {
        /* dlopen searches the system's folders for a bare name, and never the working directory. */
        *library = kb_format("%s%s", is_file(path) ? "./" : "", path);
        return true;
    }
    *library = shipped_plugin(path);
    return is_file(*library) ||
           KB_FAIL(error, KB_EXIT_USAGE,
                   "there is no such file, and no shipped plugin %s; `make plugins` "
                   "builds those whose libraries it finds, and `make install` copies them",
                   *library);
}

bool kb_libraries_resolve(const kb_strings *libraries, kb_error *error) {
    for (size_t i = 0; i < libraries->count; i++) {
        char *label = NULL, *library = NULL;
        const bool found = kb_library_resolve(NULL, libraries->items[i], &label, &library, error);
        free(library);
        free(label);
        if (!found) {
            kb_error_prefix(error, "library %s", libraries->items[i]);
            return false;
        }
    }
    return true;
}

char *kb_library_short_name(const char *path) {
    const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
    file += strncmp(file, "lib", 3) == 0 && file[3] != '.' && file[3] ? 3 : 0;
    const char *suffix = strstr(file, ".so");
    char *name =
        kb_format("%.*s", (int)(suffix && suffix > file ? (size_t)(suffix - file) : strlen(file)), file);
    for (char *at = name; *at; at++) {
        if (!strchr(KB_NAME_CHARACTERS, *at)) {
            *at = '_';
        }
    }
    return name;
}
