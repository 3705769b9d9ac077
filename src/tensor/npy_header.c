#include "tensor/npy_header.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

enum {
    MAGIC_SIZE = 6,
    LONGEST_HEADER = 1 << 20,
    DATA_ALIGNMENT = 64,
};

static const char magic[] = "\x93NUMPY";
static const char host_order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';

static bool take(const char **at, const char *text) {
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, text, strlen(text)) != 0) {
        return false;
    }
    *at += strlen(text);
    return true;
}

static bool take_string(const char **at, char *text, size_t size) {
    if (!take(at, "'") && !take(at, "\"")) {
        return false;
    }
    const char *end = strchr(*at, (*at)[-1]);
    if (!end || (size_t)(end - *at) >= size) {
        return false;
    }
    snprintf(text, size, "%.*s", (int)(end - *at), *at);
    *at = end + 1;
    return true;
}

/* A record type, which is a list, ends the parse with its kind set to '['. */
static bool take_type(const char **at, kb_npy_header *header) {
    char text[32] = "";
    if (take(at, "[")) {
        header->kind = '[';
        return false;
    }
    if (!take_string(at, text, sizeof text) || !text[0]) {
        return false;
    }
    const char *type = text + (strchr("<>|=", text[0]) != NULL);
    if (!isalpha((unsigned char)type[0])) {
        return false;
    }
    char *end = NULL;
    long size = strtol(type + 1, &end, 10);
    header->kind = type[0];
    header->item_size = (int)size;
    header->swapped = (text[0] == '<' || text[0] == '>') && text[0] != host_order;
    /* Dates and durations end in a unit: <M8[ns]. */
    return size >= 0 && size <= INT32_MAX / 8 && (*end == '\0' || strchr("Mm", type[0]));
}

static bool take_order(const char **at, kb_npy_header *header) {
    header->fortran_order = take(at, "True");
    return header->fortran_order || take(at, "False");
}

static bool take_shape(const char **at, kb_npy_header *header) {
    if (!take(at, "(")) {
        return false;
    }
    while (!take(at, ")")) {
        if (!isdigit((unsigned char)**at) || header->rank == KB_NPY_MAX_RANK) {
            return false;
        }
        char *end = NULL;
        errno = 0;
        header->shape[header->rank++] = strtoll(*at, &end, 10);
        *at = end + (*end == 'L'); /* Python 2 wrote 3L */
        if (errno != 0 || (!take(at, ",") && **at != ')')) {
            return false;
        }
    }
    return true;
}

static bool take_dictionary(const char **at, kb_npy_header *header) {
    static const struct {
        const char *key;
        bool (*take)(const char **at, kb_npy_header *header);
    } entries[] = {{"descr", take_type}, {"fortran_order", take_order}, {"shape", take_shape}};
    bool seen[KB_COUNT(entries)] = {false};
    for (size_t taken = 0; taken < KB_COUNT(entries); taken++) {
        char key[16];
        if (!take(at, taken == 0 ? "{" : ",") || !take_string(at, key, sizeof key) || !take(at, ":")) {
            return false;
        }
        size_t entry = 0;
        while (entry < KB_COUNT(entries) && strcmp(key, entries[entry].key) != 0) {
            entry++;
        }
        if (entry == KB_COUNT(entries) || seen[entry] || !entries[entry].take(at, header)) {
            return false;
        }
        seen[entry] = true;
    }
    take(at, ",");
    return take(at, "}") && (*at)[strspn(*at, " \t\r\n")] == '\0';
}

static bool parse_dictionary(const char *text, kb_npy_header *header, kb_error *error) {
    const char *at = text;
    *header = (kb_npy_header){0};
    if (take_dictionary(&at, header)) {
        return true;
    }
    if (header->kind == '[') {
        return KB_FAIL(error, KB_EXIT_USAGE,
                       "holds a structured type; save one of its fields, array[\"NAME\"]");
    }
    size_t length = strnlen(text, 200);
    while (length > 0 && isspace((unsigned char)text[length - 1])) {
        length--;
    }
    return KB_FAIL(error, KB_EXIT_USAGE, "the .npy header is malformed: %.*s", (int)length, text);
}

static bool read_exactly(FILE *file, void *bytes, size_t size, kb_error *error) {
    return fread(bytes, 1, size, file) == size ||
           KB_FAIL(error, KB_EXIT_USAGE, "%s",
                   ferror(file) ? strerror(errno) : "truncated within its header");
}

static bool read_length(FILE *file, size_t *length, kb_error *error) {
    char start[MAGIC_SIZE] = "";
    size_t got = fread(start, 1, MAGIC_SIZE, file);
    if (got == 0 || memcmp(start, magic, got) != 0) {
        bool zip = memcmp(start, "PK", 2) == 0;
        return KB_FAIL(error, KB_EXIT_USAGE, "not a .npy file%s; write each array with numpy.save",
                       got == 0 ? " (it is empty)"
                       : zip    ? " but an archive, such as .npz or .pt"
                                : "");
    }
    unsigned char version[2], bytes[4] = {0};
    if (got < MAGIC_SIZE) {
        return KB_FAIL(error, KB_EXIT_USAGE, "truncated within its header");
    }
    if (!read_exactly(file, version, sizeof version, error)) {
        return false;
    }
    if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
        return KB_FAIL(error, KB_EXIT_USAGE, "has .npy version %d.%d, but only 1.0, 2.0 and 3.0 are known",
                       version[0], version[1]);
    }
    if (!read_exactly(file, bytes, version[0] == 1 ? 2 : 4, error)) {
        return false;
    }
    *length = bytes[0] | (size_t)bytes[1] << 8 | (size_t)bytes[2] << 16 | (size_t)bytes[3] << 24;
    return *length <= LONGEST_HEADER ||
           KB_FAIL(error, KB_EXIT_USAGE, "the .npy header claims %zu bytes; the limit is 1 MiB", *length);
}

bool kb_npy_header_read(FILE *file, kb_npy_header *header, kb_error *error) {
    size_t length = 0;
    if (!read_length(file, &length, error)) {
        return false;
    }
    char *text = kb_alloc(length + 1, 1);
    bool ok = read_exactly(file, text, length, error) && parse_dictionary(text, header, error);
    free(text);
    return ok;
}

char *kb_npy_shape_text(const kb_npy_header *header) {
    kb_text text;
    FILE *out = kb_text_open(&text);
    fputc('(', out);
    for (int axis = 0; axis < header->rank; axis++) {
        fprintf(out, "%s%" PRId64, axis ? ", " : "", header->shape[axis]);
    }
    fputs(header->rank == 1 ? ",)" : ")", out);
    return kb_text_close(&text);
}

void kb_npy_header_write(FILE *file, const kb_npy_header *header) {
    char *shape = kb_npy_shape_text(header);
    char *dictionary =
        kb_format("{'descr': '%c%c%d', 'fortran_order': False, 'shape': %s, }",
                  header->item_size == 1 ? '|' : host_order, header->kind, header->item_size, shape);
    int before = MAGIC_SIZE + 4; /* the version and the length take two bytes each */
    int total = (before + (int)strlen(dictionary) + DATA_ALIGNMENT) / DATA_ALIGNMENT * DATA_ALIGNMENT;
    int length = total - before;
    fprintf(file, "%s%c%c%c%c%-*s\n", magic, 1, 0, length & 0xff, length >> 8, length - 1, dictionary);
    free(dictionary);
    free(shape);
}
