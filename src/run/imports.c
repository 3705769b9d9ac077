#include "run/imports.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "family/guard.h"
#include "family/register.h"
#include "registry.h"
#include "spec/keys.h"
#include "supervisor/library_name.h"
#include "supervisor/pool.h"

/* False only for a file that can be read, and lacks the symbol's name. */
static bool may_export_families(const char *path) {
    const int fd = strchr(path, '/') ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    struct stat file;
    if (fd < 0) {
        return true;
    }
    const size_t size = fstat(fd, &file) == 0 ? (size_t)file.st_size : 0;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (bytes == MAP_FAILED) {
        return false;
    }
    const bool found = memmem(bytes, size, KB_FAMILIES_SYMBOL, sizeof KB_FAMILIES_SYMBOL) != NULL;
    munmap(bytes, size);
    return found;
}

static bool open_and_register(const char *library, const char *argument, const char *worker,
                              kb_error *error) {
    void *handle = kb_library_open(library, error);
    if (!handle && worker) {
        const kb_error cause = *error;
        return KB_FAIL(
            error, KB_EXIT_USAGE,
            "its family is the judge, so this kbench must load it as well as --worker, and can't (%s). "
            "For another architecture, run kbench itself in the emulator too: %s COMMAND ... --worker '%s'",
            cause.message, worker, worker);
    }
    return handle && kb_register_families(handle, library, argument, NULL, error);
}

static bool load_here(const char *library, const char *argument, const char *worker, kb_error *error) {
    volatile bool loaded = false;
    kb_guard_install();
    KB_GUARDED((kb_site){.function = library}, loaded = open_and_register(library, argument, worker, error));
    /* Again, as the library may have installed handlers of its own. */
    kb_guard_install();
    if (kb_family_fault()) {
        *error = *kb_family_fault();
    } else if (!loaded) {
        kb_error_prefix(error, "library %s", argument);
    }
    return loaded;
}

static bool import(const char *argument, const char *worker, kb_error *error) {
    kb_pool pool;
    const kb_provider *provider =
        kb_pool_open(&pool, worker, false, error) ? kb_pool_add_families(&pool, argument, error) : NULL;
    const bool imported = provider && (!kb_provider_has_families(provider) ||
                                       load_here(provider->library, argument, worker, error));
    kb_pool_close(&pool);
    return imported;
}

/* Spares most libraries a second loading, which can take seconds. One that isn't found is reported later. */
static bool may_have_families(const char *argument) {
    char *label = NULL, *library = NULL;
    kb_error ignored;
    const bool may = kb_library_resolve(argument, &label, &library, &ignored) && may_export_families(library);
    free(library);
    free(label);
    return may;
}

void kb_explain_unknown_family(const kb_strings *arguments, kb_error *error) {
    char *hint = strstr(error->message, KB_PLUGIN_FAMILY_HINT);
    if (hint && arguments->count && kb_family_count() == kb_builtin_count()) {
        *hint = 0;
        const kb_error cause = *error;
        char *names = kb_strings_join(arguments, " or ");
        kb_error_set(error, cause.exit, "%sno family comes from %s: a plugin exports one with KB_FAMILIES",
                     cause.message, names);
        free(names);
    }
}

bool kb_import_families(const kb_strings *arguments, const char *worker, kb_error *error) {
    for (size_t i = 0; i < arguments->count; i++) {
        if (may_have_families(arguments->items[i]) && !import(arguments->items[i], worker, error)) {
            return false;
        }
    }
    return true;
}
