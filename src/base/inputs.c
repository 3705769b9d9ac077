#include "base/inputs.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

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
