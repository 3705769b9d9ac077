/* A folder that stands for another machine's /sys and /proc. */
#ifndef KB_TESTS_FAKE_ROOT_H
#define KB_TESTS_FAKE_ROOT_H

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "base/memory.h"
#include "base/text.h"

static inline int make_root(void **root) {
    const char *parent = getenv("TMPDIR");
    *root = kb_format("%s/kbench-host-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(*root) ? 0 : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static inline int remove_root(void **root) {
    const int result = nftw(*root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(*root);
    return result;
}

static inline void put(const char *root, const char *name, const char *text) {
    char *path = kb_format("%s/%s", root, name);
    for (char *slash = strchr(path + strlen(root) + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = kb_must(fopen(path, "w"));
    fprintf(file, "%s\n", text);
    fclose(file);
    free(path);
}

/* Gives CPU 0, 1, ... a file each, with one word of `words` in it. */
static inline void put_per_cpu(const char *root, const char *name, const char *words) {
    kb_strings texts = {0};
    kb_strings_split(&texts, words, " ");
    for (size_t cpu = 0; cpu < texts.count; cpu++) {
        char *path = kb_format("sys/devices/system/cpu/cpu%zu/%s", cpu, name);
        put(root, path, texts.items[cpu]);
        free(path);
    }
    kb_strings_free(&texts);
}

#define WITH_ROOT(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

#endif
