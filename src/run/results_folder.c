#include "run/results_folder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

/* Only a trial tells: a full disk and a root-squashed NFS mount both pass access(). Leaves errno if it fails.
 */
static bool takes_files(const char *folder) {
    char *path = kb_format("%s/.kbench-XXXXXX", folder);
    const int file = mkstemp(path);
    bool taken = file >= 0 && write(file, "\n", 1) == 1;
    const int cause = errno;
    if (file >= 0) {
        close(file);
        unlink(path);
    }
    free(path);
    errno = cause;
    return taken;
}

/* The XDG Base Directory Specification says to ignore a relative path. */
static const char *absolute_path_in(const char *variable) {
    const char *path = getenv(variable);
    return path && *path == '/' ? path : NULL;
}

static char *state_folder(void) {
    const char *state = absolute_path_in("XDG_STATE_HOME"), *home = absolute_path_in("HOME");
    if (!state && (!home || access(home, W_OK) != 0)) {
        return NULL;
    }
    char *folder = kb_format("%s%s/kbench/results/", state ? state : home, state ? "" : "/.local/state");
    for (char *slash = strchr(folder + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(folder, 0700);
        *slash = slash[1] ? '/' : '\0';
    }
    if (takes_files(folder)) {
        return folder;
    }
    free(folder);
    return NULL;
}

static char *temporary_folder(void) {
    const char *root = absolute_path_in("TMPDIR");
    char *folder = kb_format("%s/kbench-XXXXXX", root ? root : "/tmp");
    if (mkdtemp(folder)) {
        return folder;
    }
    free(folder);
    return NULL;
}

char *kb_results_folder(kb_error *error) {
    if ((mkdir("results", 0777) == 0 || errno == EEXIST) && takes_files("results")) {
        return kb_copy("results");
    }
    const int cause = errno;
    char *folder = state_folder();
    folder = folder ? folder : temporary_folder();
    if (folder) {
        kb_note("can't write to results/ here (%s), so the report goes to %s", strerror(cause), folder);
    } else {
        kb_error_set(error, KB_EXIT_MACHINE,
                     "can't write to results/ (%s), nor to a home or temporary folder; name a place with -o",
                     strerror(cause));
    }
    return folder;
}
